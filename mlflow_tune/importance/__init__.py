"""Which hyperparameters matter, and what to try next. Start at `analyze.py`.

`observations` turns candidates into scores, `axes` and `sampled_space` turn settings into points,
`surrogate` learns the one from the other, and `effects` questions it. `advice` reads one search's
effects, `pooling` those of several data sets, and `suggestion` writes the next space.
"""
