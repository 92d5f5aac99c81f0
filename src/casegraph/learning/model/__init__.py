"""A learned scene, as plain arrays. Using one needs NumPy alone.

Start at `scene_model.py`. A constant "by judgement", here and in `fitting`, was set while whole
methods were compared by cross-validation on the public sets. No experiment isolates it.
"""
