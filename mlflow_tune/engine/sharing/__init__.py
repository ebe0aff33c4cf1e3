"""Work that candidates have in common is done once, wherever the result is exactly the same.

`plan` decides in the calling process what may be shared, and `shared_fold` does it in the worker.
Pipeline steps are shared by `stages`, and fitted models by the files in `rules`.
"""
