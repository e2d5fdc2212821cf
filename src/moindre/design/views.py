"""Products with a chunk's columns where they lie, for a pass too light to repay a copy."""

from dataclasses import dataclass

import numpy as np

from moindre.core.arrays import Array
from moindre.data.table import Chunk
from moindre.design.layout import Layout


@dataclass(slots=True)
class View:
    """Stands in for a block of an intercept and plain columns. Nothing is checked, and the shift is applied to the
    products, which costs digits where it is large."""

    panels: list[Array]
    shift: Array
    y: Array
    weights: Array | None
    start: int
    offset: None = None

    @staticmethod
    def suits(layout: Layout, chunk: Chunk) -> bool:
        design = layout.design
        is_plain = len(layout.runs) == 1 and not (layout.dense_terms or layout.sparse_terms or layout.bystanders)
        if not (is_plain and design.intercept and len(design.response.suffixes) <= max(len(design.response.levels), 1)):
            return False
        panels = chunk.table.panels(layout.runs[0][0])
        is_for_blas = all(panel.dtype == np.float64 and min(panel.strides) == panel.itemsize for panel in panels)
        return not design.offsets and len(panels) < 4 and is_for_blas

    @classmethod
    def of(cls, layout: Layout, shift: Array, chunk: Chunk) -> "View":
        panels = [panel[chunk.rows] for panel in chunk.table.panels(layout.runs[0][0])]
        return cls(panels, shift, layout.response(chunk), layout.weights(chunk), chunk.table.start + chunk.position(0))

    def times(self, coef: Array) -> Array:
        return plain_product(self.panels, self.shift, coef)

    linear_predictor = times

    def cross(self, values: Array) -> Array:
        total = values.sum()
        product: Array = np.concatenate([[total], *(values @ panel for panel in self.panels)]) - self.shift * total
        return product


def plain_product(panels: list[Array], shift: Array, coef: Array) -> Array:
    at = 1 + panels[0].shape[1]
    eta: Array = panels[0] @ coef[1:at]
    eta += coef[0] - shift @ coef
    for panel in panels[1:]:
        eta += panel @ coef[at : (at := at + panel.shape[1])]
    return eta
