"""The scan of a large scene, compiled by Numba. Start at `search.py`.

It first bounds every row's score from coarse copies of the data (`conditions`, `keywords` and
`contenders`), and then scores exactly only the rows that could still be among the best (`ranking`).
Indices are often made unsigned, which spares Numba's test for a negative index in an inner loop.
"""
