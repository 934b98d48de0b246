"""The words of every diagnostic: by kind, its warning class, its cause and its remedy.

Fields are the diagnostic's figures. Of its outputs, `outputs` lists the names, `each` their figures
too, and `least` and `most` are the extremes of those.
"""

from .warnings import ExtrapolationWarning, FailedRunsWarning, PoorSurrogateWarning, TrustWarning

_ADD_RUNS = "Add runs there with `refine` or `suggest`."
_FIX_FAILURES = "Find out why it fails there and fix it, or narrow the inputs to where it works."
_CHECK_STUDY = "Check the units, the noise, the priors and the simulator."

WORDING: dict[str, tuple[type[Warning], str, str]] = {
    # The model
    "few_runs": (
        PoorSurrogateWarning,
        "{runs} distinct runs are too few to fit and check a surrogate.",
        "Add runs.",
    ),
    "poor_fit": (
        PoorSurrogateWarning,
        "The surrogate predicts unseen runs poorly: Q² is {each}, below {limit}.",
        'Add runs; if the simulator is noisy, declare its noise (noise="random" learns it) or '
        "repeat some runs.",
    ),
    "outlier": (
        TrustWarning,
        "Run '{subject}' is an outlier: its {name!r} is {value:.6g}, where the other runs predict "
        "{predicted:.6g} ± {half_width:.2g}. The fit keeps it, and the intervals of {outputs} "
        "allow for it to be right or wrong.",
        "Run it again. If it is wrong, remove it, or set that output to NaN if it has others. If "
        "it is right, it lies in a narrow feature: add runs near it.",
    ),
    "unknown_error": (
        TrustWarning,
        "The regressor's error is unknown, so there is no interval and no support check.",
        "Pass its training table as runs=(X, y).",
    ),
    "uncarried_error": (
        TrustWarning,
        "The function predicts with a {subject}, whose error is not in the interval.",
        "Only `predict` of this package's surrogates carries its error, and only on the thread "
        "that runs the function, with no cache. Use one of those, or pass the regressor itself "
        "with runs=(X, y).",
    ),
    "misread_array": (
        TrustWarning,
        "The surrogate reads {subject}: the function gives it an array, and it was fitted with "
        "the inputs or their labels in another order.",
        "Call predict(inputs.to_frame(X)), or declare the inputs and all their labels in the "
        "order of the fit.",
    ),
    "aliasing": (
        TrustWarning,
        "The runs cannot show {effects}. The intervals allow for such effects of about the "
        "output's own size.",
        "Add the runs that `suggest` gives.",
    ),
    "missing_region": (
        ExtrapolationWarning,
        "The runs lack {outputs} {subject}, and {most:.0%} of the cases lie there. The surrogate "
        "extrapolates, which widens the intervals.",
        "Find out why it is missing there, or narrow the inputs to where it exists.",
    ),
    "crash_region": (
        FailedRunsWarning,
        "{region} That region counts as outside the support, and widens the intervals.",
        _FIX_FAILURES,
    ),
    "crashes": (
        FailedRunsWarning,
        "{region}",
        "Check that they failed by chance. If so, repeat them, or leave them out.",
    ),
    "scatter_as_noise": (
        TrustWarning,
        "The scatter of {outputs} may be noise or the fit's own error, and all of it was included "
        "as noise.",
        'If the simulator is random, fit with noise="random" or repeat some runs.',
    ),
    "inferred_sign": (
        TrustWarning,
        "The curve or map behind {outputs} has one sign in all runs, and is taken to keep it. That "
        "decides this probability, so its interval also covers a change of sign.",
        "State bounds= for it: 0 if it cannot change sign, or a value beyond 0 if it can.",
    ),
    # The inputs
    "input_fit": (TrustWarning, "{subject}", ""),
    "assumed_inputs": (
        TrustWarning,
        "The distributions of {names} are assumed, so the figures describe a guess at the inputs.",
        "State the real distributions in {file}, and remove `assumed = true`.",
    ),
    "few_values": (
        TrustWarning,
        "The observed values of {names} are fewer than {fewest} or all alike, so they were taken "
        "as all that can occur, without tails or error.",
        'Add measurements or, if they are the whole population, state law = "empirical" in {file}.',
    ),
    "few_measurements": (
        TrustWarning,
        "{count} inputs rest on so few measurements that their joint error is only roughly known.",
        "State the distributions of those that matter little; sobol_indices finds them.",
    ),
    "input_error_left_out": (
        TrustWarning,
        "The distribution of {names} is known only from measurements, and {subject} leaves out its "
        "error.",
        "Give it to propagate as an input, which includes the error.",
    ),
    "rarer_than_inputs": (
        TrustWarning,
        "The distributions of {names} give probabilities only down to about {rarest:.0e}. This "
        "figure lies further out, so its interval is too narrow if it depends on them.",
        "Take the figure as an order of magnitude.",
    ),
    # The support
    "outside_support": (
        ExtrapolationWarning,
        "The inputs leave the support: {faults}. {effect}.",
        "Add runs that cover them.",
    ),
    "outside_support_jointly": (
        ExtrapolationWarning,
        "The inputs leave the support: {faults}. {effect}.",
        "Add runs that cover them. If such combinations cannot occur, as when only plausible runs "
        "were kept, take the inputs from the runs with Inputs.from_samples or Inputs.from_data "
        "(samples or data in a study file).",
    ),
    "far_outside": (
        ExtrapolationWarning,
        "{most:.0%} of the cases that decide {subject} of {outputs} lie far outside the runs, so "
        "it rests on extrapolation.",
        _ADD_RUNS,
    ),
    "no_run_near": (
        ExtrapolationWarning,
        "None of the runs comes close to the cases that decide {subject} of {outputs}, so it rests "
        "on extrapolation.",
        _ADD_RUNS,
    ),
    "altered_tail": (
        ExtrapolationWarning,
        'outside="{policy}" alters the outer {moved:.2g} of the input distribution. Rare cases '
        "lie there, so this figure may be biased.",
        _ADD_RUNS,
    ),
    # The sample
    "no_reading": (
        FailedRunsWarning,
        "{outputs} has no value in {most:.3g}% of the samples: the curve never meets the level, "
        "has ended, or is NaN. The mean and the quantiles describe the rest.",
        "For the chance of a crossing by some time, ask for probability(below=).",
    ),
    "no_output": (
        FailedRunsWarning,
        "The model gave NaN or infinity for {outputs} in {most:.3g}% of the samples. The figures "
        "describe the rest; intervals of probabilities and quantiles allow for any value there.",
        _FIX_FAILURES,
    ),
    "no_value_in_draws": (
        FailedRunsWarning,
        "Within the surrogate's error, {outputs} may have no value in up to {most:.2g}% of the "
        "samples, as where a curve never meets the level. This figure describes the rest.",
        "Ask for a quantile or a probability, or add runs.",
    ),
    "all_tied": (
        TrustWarning,
        "All {samples:,} samples give the same {outputs}, but rarer inputs give other values. "
        "Those decide this figure, and its interval leaves them out.",
        "For a loss beyond a limit, use importance_mean, or ask for the probability of passing it.",
    ),
    "heavy_tails": (
        TrustWarning,
        "The {subject} not converge for {outputs}: heavy tails (tail index about {least:.1f}).",
        "Use quantiles and probabilities, or truncate the inputs' distributions.",
    ),
    "uneven_weights": (
        TrustWarning,
        "The effective sample size is {size:.0f}, too small to know the sampling error.",
        "Raise n_samples, or use a biasing distribution that lies nearer to what matters.",
    ),
    "method_refuted": (
        TrustWarning,
        "{reason}: a check by importance sampling gives {check:.3g}, against {value:.3g}. The "
        "interval contains both.",
        'Prefer the default method="auto".',
    ),
    "event_uncertain": (
        TrustWarning,
        "The runs leave open whether the event occurs at all: in {share:.0%} of the surrogate's "
        "draws it does not. The intervals assume that it does.",
        "Add runs near it.",
    ),
    # Sensitivity
    "indices_failed": (
        FailedRunsWarning,
        "The model gave NaN or infinity for {most:.3g}% of the samples, so the indices of "
        "{outputs} are undefined.",
        "Narrow the inputs to where it works, or fit a surrogate with failed=.",
    ),
    "no_variance": (
        TrustWarning,
        "The model does not vary beyond rounding in {outputs}, so the indices are undefined.",
        "Check that it uses its inputs.",
    ),
    "constant_event": (
        TrustWarning,
        "{which} sample has {event}, even far out in the tails, so the event has no variance and "
        "the indices are undefined.",
        "Check the threshold.",
    ),
    # Sweeps
    "open_crossing": (
        TrustWarning,
        "The confidence band contains {level:g} to the end of the range of {over!r}, so the "
        "crossing may lie beyond it.",
        "Widen the range, or add runs to narrow the band.",
    ),
    "other_crossing": (
        TrustWarning,
        "The confidence band contains {level:g} at {over} = {value:.4g} too, so another crossing "
        "is not ruled out.",
        "Add runs there, or narrow the range.",
    ),
    "no_single_crossing": (TrustWarning, "{reason}.", "{advice}."),
    # Probability boxes
    "points_left_out": (
        ExtrapolationWarning,
        'outside="redraw" left out {dropped} of {points} epistemic points, which lie outside the '
        "runs. The bounds hold only for the rest of the ranges.",
        "Add runs there.",
    ),
    "not_searched": (
        TrustWarning,
        "With search=False the intervals are only sampled, so the bounds are too narrow.",
        "Leave search on.",
    ),
    # Calibration
    "observations_missed": (
        TrustWarning,
        "No input can explain the observations: for {name!r} they average {observed:.4g}, but the "
        "posterior gives {predicted:.4g}, {distance:.3g} standard errors away.",
        _CHECK_STUDY + " If the simulator is known to err, state by how much as the discrepancy.",
    ),
    "prior_conflict": (
        TrustWarning,
        "No likely input can explain the observations: they put {name!r} {distance:.2g} standard "
        "deviations out in its prior.",
        _CHECK_STUDY,
    ),
    "large_discrepancy": (
        TrustWarning,
        "The simulator explains little of {subject!r}: its discrepancy is about {size:.2g}, and "
        "its own values vary by {scale:.2g}.",
        _CHECK_STUDY,
    ),
    "nothing_left": (
        TrustWarning,
        "Every input is ruled out. The least implausibility that was found is {best:.3g}, above "
        "{threshold:.3g}: {name!r} was observed as {observed:.4g}, where the model gives "
        "{predicted:.4g}.",
        _CHECK_STUDY + " If the simulator is known to err, state by how much as the discrepancy.",
    ),
    "region_unresolved": (
        TrustWarning,
        "The sampler's groups disagree on the share that is left, by {error:.0%} of it. The region "
        "is thin and curved, and the samples may not cover it.",
        "Take the share as an order of magnitude, or match fewer observations first.",
    ),
    "observations_scatter": (
        TrustWarning,
        "The observations of {name!r} scatter {ratio:.2g} times as much as noise= says, so the "
        "posterior is too narrow.",
        "Raise the noise. All observations must share one true value of the inputs.",
    ),
    "noise_left_out": (
        TrustWarning,
        "The simulator's {name!r} is random, and the observations were taken as measurements of "
        "its mean. If each is like one run, the posterior is up to {ratio:.2g} times too narrow.",
        "If so, set include_noise to true. If the noise is only numerical, set it to false.",
    ),
    "few_prior_rows": (
        TrustWarning,
        "The posterior of {names} rests on about {rows:.0f} rows of the prior's sample.",
        "Use a larger sample, or a prior with a density, as from Inputs.from_data.",
    ),
    "not_converged": (
        TrustWarning,
        "The sampler has not converged: R-hat is {r_hat:.3f} for {name!r}, above {limit}.",
        "Raise n_samples.",
    ),
    "prior_no_output": (
        FailedRunsWarning,
        "The model gave NaN or infinity for {percent:.2g}% of the prior. The posterior rules those "
        "inputs out.",
        _FIX_FAILURES,
    ),
    # Moments from a few runs, or from several fidelities; tolerance bounds
    "rule_strained": (TrustWarning, "For {outputs}, the response {subject}", "{advice}"),
    "negative_variance": (
        TrustWarning,
        "The variance of {outputs} is negative: the grid is too coarse.",
        "Raise order=, or pass sparse=False.",
    ),
    "no_change": (
        TrustWarning,
        "Output {outputs} did not change along any one input. It is constant, or varies only by "
        "interactions.",
        'Use method="quadrature", which sees them.',
    ),
    "between_counts": (
        TrustWarning,
        "{names} take whole numbers, but the model was run between them. The figures hold only if "
        "it is smooth there.",
        "Use quadrature, which keeps to an input's values if order= is their number.",
    ),
    "level_failed": (
        FailedRunsWarning,
        "{subject} gave no finite output in {failed:,} of {runs:,} runs. {effect}",
        _FIX_FAILURES,
    ),
    "rough_variance": (
        TrustWarning,
        "The variance's standard error is over half its value, so the intervals are unreliable. "
        "The output may have heavy tails.",
        "Raise the budget.",
    ),
    "failed_beyond_bound": (
        FailedRunsWarning,
        "{failed} of {runs} runs gave no finite output, and count as lying beyond the bound.",
        _FIX_FAILURES,
    ),
    "no_finite_bound": (
        FailedRunsWarning,
        "The failed runs leave no finite bound for {outputs}.",
        "Repair those runs, or add more.",
    ),
    # Differential equations
    "solver_stopped": (
        TrustWarning,
        "{reason}. The results from t = {time:g} on are NaN.",
        "End the times earlier, or check the equations.",
    ),
    "mass_lost": (
        TrustWarning,
        "A probability of {lost:.2g} is lost by t = {time:g}: trajectories blow up, or reach "
        "states where the drift is not finite. The results describe the rest.",
        "End the times earlier, or check the equations.",
    ),
    "numerical_error": (
        TrustWarning,
        "The estimated numerical error of {name!r} at t = {time:g} is {error:.2%}, above rtol = "
        "{rtol:.2%}. The distribution may have heavy tails or very fine detail.",
        "A higher max_refinements may help.",
    ),
    # Optimisation
    "infeasible": (
        TrustWarning,
        "No design was found that meets {names}. This is the nearest, and it is not safe.",
        "Widen the design variables' ranges, or relax a requirement.",
    ),
    "not_shown_safe": (
        TrustWarning,
        "No design was found that meets {names} with confidence; this one does so only by the "
        "best estimate.",
        "Add runs or measurements, or widen the design variables' ranges.",
    ),
    # Designs and studies
    "repeated_rows": (
        TrustWarning,
        "Rows that repeat an earlier one: {count}. They add information only about noise.",
        "Leave them out, unless the simulator is noisy.",
    ),
    "rows_out_of_range": (
        TrustWarning,
        "Rows where {subject!r} lies outside its distribution's range, {low:g} to {high:g}: "
        "{count}. They count as lying at its end.",
        "Check its units and its distribution.",
    ),
    "tolerance_not_met": (TrustWarning, "{reason}.", "{advice}"),
    "case_failed": (TrustWarning, "{subject} failed. {error}", ""),
    "all_poor": (
        PoorSurrogateWarning,
        "Even the best candidate, {name!r}, has a Q² of {q2:.2f}, below {limit}.",
        "Add runs.",
    ),
    "drifting": (
        TrustWarning,
        "As runs were added, the {figures} moved out of the earlier intervals. The last interval "
        "may be too narrow as well.",
        "Add runs.",
    ),
}
