"""A Booster's ways into other tools. Each imports its tool when it is called."""

from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from ._booster import Booster


class Exports:
    """A base class of Booster."""

    def to_xgboost(self) -> Any:
        """This model as an `xgboost.Booster`."""
        import xgboost

        return xgboost.Booster(model_file=cast("Booster", self).save_raw())
