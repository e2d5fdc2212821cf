"""mgcv's printed summary."""

from collections.abc import Mapping, Sequence

from moindre.core.arrays import Array
from moindre.report.linear import Coefficients
from moindre.report.text import Printout, coefficient_table, printable, tests_table, with_notes


def gam_printout(
    heading: tuple[str, str, str],
    coefficients: Coefficients,
    labels: Sequence[str],
    smooths: Array,
    glance: Mapping[str, float],
    score: str,
    notes: Sequence[str],
) -> Printout:
    family, link, formula = heading
    lines = [f"Family: {family}", f"Link function: {link}", "", "Formula:", printable(formula), ""]
    if coefficients.names:
        lines += ["Parametric coefficients:", *coefficient_table(*coefficients[:6]), ""]
    if labels:
        headers = ("edf", "Ref.df", "F" if coefficients.test == "t" else "Chi.sq", "p-value")
        lines += ["Approximate significance of smooth terms:", *tests_table(labels, headers, smooths.T.tolist()), ""]
    lines += [
        f"R-sq.(adj) = {glance['adj_r_squared']:6.3g}   Deviance explained = {100 * glance['deviance_explained']:.3g}%",
        f"{score}  Scale est. = {glance['scale']:<8.5g}  n = {glance['nobs']:.0f}",
    ]
    return with_notes(lines, notes)
