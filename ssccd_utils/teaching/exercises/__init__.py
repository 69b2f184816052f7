"""The checks of the exercises, one module a chapter. `check` finds them by itself.

Each public function is one: `best_deletion` checks the exercise "best-deletion". It is given the
reader's function, which works on copies of its arguments and so cannot spoil a later case.
"""
