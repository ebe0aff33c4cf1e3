"""Work that candidates have in common is done once, wherever the result is exactly the same.

In the calling process, `recipe_book` decides what may be shared and `grouping` orders the fits.
In the worker, `shared_fold` does the sharing and `audit` checks it. Pipeline steps are shared by
`stages`, and fitted models by the files in `rules`.
"""
