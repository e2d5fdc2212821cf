"""What stands for the rows in a fit that does not have them."""

from typing import Any, NoReturn

from moindre.core.errors import FitError


class _Absent:
    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise FitError(
            "This result needs the rows that the model was fitted on, and a saved model holds none, "
            "nor a pickled estimator, nor a pickled fit of files or Dask. Give the rows to predict(), or fit again."
        )

    __array__ = __getitem__ = __iter__ = __len__ = __bool__ = __eq__ = __sub__ = __rsub__ = _refuse
    __hash__ = object.__hash__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self._refuse()

    def __reduce__(self) -> str:
        return "ABSENT"


ABSENT: Any = _Absent()
