"""Our public names and signatures, against the installed XGBoost's."""

import importlib
import inspect
import pkgutil
import subprocess
import sys
from importlib.util import find_spec

import pytest
import xgboost

import hornbeam as hb

MODULES = [
    "collective",
    "callback",
    "config",
    "core",
    "interpret",
    "plotting",
    "sklearn",
    "training",
]

ABSENT_MODULES = {
    "a tracker, and federated learning": "federated tracker",
    "offered, but imported only on request": "dask spark",
    "experimental class-based objectives": "objective",
    "XGBoost's internals": "compat data libpath testing",
}
ABSENT_NAMES = {
    "a tracker": "RabitTracker Config.get_comm_config Config.update_worker_args",
    "glue to XGBoost's C library": """
        c_array ctypes2buffer ctypes2numpy SingleBatchInternalIter
        DataIter.get_callbacks DataIter.proxy DataIter.reraise QuantileDMatrix.ref
        ExtMemQuantileDMatrix.ref
    """,
    "XGBoost's internals": """
        config_doc require_keyword_args groups_to_rows mkgroupfold mknfold
        XGBClassifierMixIn XGBRankerMixIn XGBRegressorMixIn get_model_categories
        ltr_metric_decorator pick_ref_categories xgboost_model_doc
    """,
}
# Each library has its own function for printing.
OTHER_DEFAULTS = {"logger"}
OTHER_DEFAULTS |= {"grad", "hess"}  # boost also takes the fobj of XGBoost 3.4 in their place

if xgboost.__version__.startswith(("3.2.", "3.3.")):
    ABSENT_NAMES["gone by XGBoost 3.4"] = """
        DataSplitMode DMatrix.data_split_mode QuantileDMatrix.data_split_mode
        ExtMemQuantileDMatrix.data_split_mode
        c_str from_cstr_to_pystr from_pystr_to_cstr make_jcargs
    """
    MODULES = [name for name in MODULES if find_spec(f"xgboost.{name}")]
    OTHER_DEFAULTS |= {"data_split_mode", "enable_categorical", "verbose"}


def listed(table):
    return {name for names in table.values() for name in names.split()}


def their_callables():
    """Yields (module, dotted name) for each public class, function, method and property."""
    for module_name in MODULES:
        module = importlib.import_module(f"xgboost.{module_name}")
        for name, value in vars(module).items():
            if not (inspect.isclass(value) or inspect.isfunction(value)):
                continue
            if (
                name[0] == "_"
                or value.__module__ != module.__name__
                or name in listed(ABSENT_NAMES)
            ):
                continue
            yield module_name, name
            for member in dir(value) if inspect.isclass(value) else ():
                if member[0] != "_" and f"{name}.{member}" not in listed(ABSENT_NAMES):
                    yield module_name, f"{name}.{member}"


def find(library, module_name, dotted_name):
    value = getattr(library, module_name)
    for part in dotted_name.split("."):
        value = getattr(value, part)
    return value


def differences(ours, theirs):
    our_parameters = inspect.signature(ours).parameters
    in_order = list(our_parameters)
    for position, (name, expected) in enumerate(inspect.signature(theirs).parameters.items()):
        found = our_parameters.get(name)
        if found is None:
            yield f"lacks {name}"
        elif expected.kind is expected.POSITIONAL_OR_KEYWORD and (
            found.kind is not expected.kind or in_order.index(name) != position
        ):
            yield f"has {name} in another position"
        elif repr(found.default) != repr(expected.default) and name not in OTHER_DEFAULTS:
            yield f"has {name}={found.default!r} for {expected.default!r}"


def test_every_module_is_offered_or_listed():
    theirs = {each.name for each in pkgutil.iter_modules(xgboost.__path__) if each.name[0] != "_"}
    assert theirs - listed(ABSENT_MODULES) == set(MODULES)


def test_every_exported_name_is_offered_or_listed():
    assert set(xgboost.__all__) - listed(ABSENT_NAMES) <= set(hb.__all__) <= set(dir(hb))
    assert all(getattr(hb, name) for name in hb.__all__)
    assert issubclass(hb.core.XGBoostError, ValueError)


def test_signatures_match():
    faults = []
    for module_name, name in their_callables():
        theirs = find(xgboost, module_name, name)
        try:
            ours = find(hb, module_name, name)
        except AttributeError:
            faults.append(f"{name} is absent")
            continue
        if inspect.isfunction(theirs) or (inspect.isclass(theirs) and "." not in name):
            if not (inspect.isclass(theirs) and issubclass(theirs, Exception)):
                faults += [f"{name} {fault}" for fault in differences(ours, theirs)]
        elif isinstance(theirs, property) and theirs.fset and not ours.fset:
            faults.append(f"{name} cannot be set")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("name", ["train", "predict", "inplace_predict", "DaskDMatrix"])
def test_dask_signatures_match(name):
    ours, theirs = (pytest.importorskip(f"{each}.dask") for each in ("hornbeam", "xgboost"))
    assert not list(differences(getattr(ours, name), getattr(theirs, name)))


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("name", [name for name in hb.__all__ if name.startswith("XGB")])
def test_estimators_have_xgboosts_parameters(name):
    ours, theirs = (getattr(library, name)().get_params() for library in (hb, xgboost))
    assert ours == {**theirs, "enable_categorical": True, "min_samples_leaf": None}


def test_import_is_light():
    heavy = {"graphviz", "matplotlib", "pandas", "pyarrow", "rich", "scipy", "sklearn"}
    heavy |= {"mlflow", "onnx", "optuna", "shap", "treelite", "xgboost"}
    script = f"import hornbeam, sys; hornbeam.train; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
