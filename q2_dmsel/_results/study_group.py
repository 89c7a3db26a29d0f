"""A study as a group of the store, and back."""

import dataclasses
import json
from typing import Any

import numpy as np
import pandas as pd

from .._design.study import Design, Study
from .._io.store import Group, Variable, labels

_STUDY_ARRAYS = {"counts": ("sample", "feature"), "depths": ("sample",), "subjects": ("grouping", "sample")}
_STUDY_TEXTS = {"sample_ids": "sample", "feature_ids": "feature"}
_FEATURE_TEXTS = ("taxa", "lineages")
_DESIGNS = ("selectable", "adjust")
_DESIGN_ARRAYS = {
    "matrix": ("sample", "{}_column"),
    "term_starts": ("{}_term_edge",),
    "contrast_starts": ("{}_term_edge",),
    "contrast_weights": ("{}_contrast", "{}_width"),
}
_DROPPED = ("kind", "name", "reason")


def study_to_group(study: Study) -> Group:
    rest = _fields(study)
    group = {name: Variable(axes, rest.pop(name)) for name, axes in _STUDY_ARRAYS.items()}
    for name, axis in _STUDY_TEXTS.items():
        group |= labels(axis, rest.pop(name))
    group |= {name: Variable(("feature",), np.array(rest.pop(name), dtype=object)) for name in _FEATURE_TEXTS}
    for design in _DESIGNS:
        rest[design] = _fields(rest[design])
        for name, axes in _DESIGN_ARRAYS.items():
            group[f"{design}_{name}"] = Variable(tuple(axis.format(design) for axis in axes), rest[design].pop(name))
    dropped = rest.pop("dropped")
    group |= {f"dropped_{name}": Variable(("dropped",), dropped[name].to_numpy(object)) for name in _DROPPED}
    metadata = study.metadata
    numbers = metadata.select_dtypes("number")
    texts = metadata.drop(columns=numbers.columns).astype(object)
    group |= labels("number_column", list(numbers)) | labels("text_column", list(texts))
    group["metadata_numbers"] = Variable(("sample", "number_column"), numbers.to_numpy(np.float64))
    group["metadata_texts"] = Variable(("sample", "text_column"), texts.where(texts.notna(), "").to_numpy(object))
    rest["metadata"] = {"columns": list(metadata), "index": metadata.index.name}
    return group | {"description": Variable((), np.array(json.dumps(rest), dtype=object))}


def study_from_group(group: Group) -> Study:
    arrays = {name: variable.values for name, variable in group.items()}
    fields = json.loads(arrays["description"].item())
    fields |= {name: arrays[name] for name in _STUDY_ARRAYS}
    fields |= {name: arrays[axis].tolist() for name, axis in _STUDY_TEXTS.items()}
    fields |= {name: arrays[name].tolist() for name in _FEATURE_TEXTS}
    for design in _DESIGNS:
        fields[design] = Design(**fields[design] | {name: arrays[f"{design}_{name}"] for name in _DESIGN_ARRAYS})
    fields["dropped"] = pd.DataFrame({name: arrays[f"dropped_{name}"] for name in _DROPPED})
    texts = np.where(arrays["metadata_texts"] == "", np.nan, arrays["metadata_texts"])
    columns = dict(zip(arrays["number_column"], arrays["metadata_numbers"].T)) | dict(
        zip(arrays["text_column"], texts.T)
    )
    index = pd.Index(fields["sample_ids"], name=fields["metadata"]["index"])
    fields["metadata"] = pd.DataFrame({name: columns[name] for name in fields["metadata"]["columns"]}, index)
    return Study(**fields)


def _fields(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}
