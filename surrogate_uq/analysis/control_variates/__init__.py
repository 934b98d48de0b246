"""Multi-fidelity Monte Carlo: cheap models as control variates for a costly one.

Peherstorfer, Willcox and Gunzburger (2016) for the mean and the split of the budget; Qian,
Peherstorfer, O'Malley, Vesselinov and Willcox (2018) for the variance.
"""
