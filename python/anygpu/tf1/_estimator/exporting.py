"""tf.estimator.export, which describes an Estimator's SavedModel."""

import itertools
import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from anygpu._replacing import drafts_beside
from anygpu.tf1._graph import dtypes
from anygpu.tf1._graph.building import Function
from anygpu.tf1._graph.graph import GraphKeys, get_collection
from anygpu.tf1._graph.session import Session
from anygpu.tf1._graph_defs import saved_models
from anygpu.tf1._inputs import examples
from anygpu.tf1._ops import creation
from anygpu.tf1._training.monitored import Scaffold
from anygpu.tf1._training.saver import Saver


def _as_dict(tensors: Any, default_key: str) -> dict[str, Any]:
    return tensors if isinstance(tensors, dict) else {default_key: tensors}


class TensorServingInputReceiver:
    def __init__(self, features: Any, receiver_tensors: Any) -> None:
        self.features, self.receiver_tensors = features, _as_dict(receiver_tensors, "input")


class ServingInputReceiver(TensorServingInputReceiver):
    def __init__(self, features: Any, receiver_tensors: Any) -> None:
        super().__init__(_as_dict(features, "feature"), receiver_tensors)


def build_parsing_serving_input_receiver_fn(
    feature_spec: Any, default_batch_size: int | None = None
) -> Function:
    def receiver() -> ServingInputReceiver:
        records = creation.placeholder(dtypes.string, [default_batch_size], "input_example_tensor")
        return ServingInputReceiver(
            examples.parse_example(records, feature_spec), {"examples": records}
        )

    return receiver


def build_raw_serving_input_receiver_fn(
    features: Mapping[str, Any], default_batch_size: int | None = None
) -> Function:
    def receiver() -> ServingInputReceiver:
        given = {
            key: creation.placeholder(x.dtype, [default_batch_size, *x.shape[1:]], x.op.name)
            for key, x in features.items()
        }
        return ServingInputReceiver(dict(given), given)

    return receiver


def _serialized_examples(inputs: Mapping[str, Any]) -> Any:
    """Returns the one input if it has strings, which classifying and regressing need."""
    return next((x for x in inputs.values() if len(inputs) == 1 and x.dtype is dtypes.string), None)


class PredictOutput:
    def __init__(self, outputs: Any) -> None:
        self.outputs = _as_dict(outputs, "output")

    def as_signature_def(self, receiver_tensors: Any) -> Any:
        return saved_models.predict_signature_def(receiver_tensors, self.outputs)


class ClassificationOutput:
    def __init__(self, scores: Any = None, classes: Any = None) -> None:
        self.scores, self.classes = scores, classes

    def as_signature_def(self, receiver_tensors: Any) -> Any:
        records = _serialized_examples(receiver_tensors)
        return (
            None
            if records is None
            else saved_models.classification_signature_def(records, self.classes, self.scores)
        )


class RegressionOutput:
    def __init__(self, value: Any) -> None:
        self.value = value

    def as_signature_def(self, receiver_tensors: Any) -> Any:
        records = _serialized_examples(receiver_tensors)
        return (
            None if records is None else saved_models.regression_signature_def(records, self.value)
        )


def export(
    spec: Any, receiver: Any, checkpoint: Any, base: Any, extra_assets: Any, as_text: bool
) -> bytes:
    """Returns the new folder, whose name is the time. It appears only when it is complete."""
    outputs = dict(spec.export_outputs or {"serving_default": PredictOutput(spec.predictions)})
    if len(outputs) == 1:
        outputs.setdefault("serving_default", next(iter(outputs.values())))
    signatures = {
        key: x
        for key, each in outputs.items()
        if (x := each.as_signature_def(receiver.receiver_tensors))
    }
    (root := Path(os.fsdecode(base))).mkdir(parents=True, exist_ok=True)
    folder = next(
        path for i in itertools.count(int(time.time())) if not (path := root / str(i)).exists()
    )
    scaffold = spec.scaffold or Scaffold()
    with Session() as session, drafts_beside(folder) as drafts:
        (saver := scaffold.saver or Saver()).restore(session, checkpoint)
        builder, start = (
            saved_models.SavedModelBuilder(draft := Path(drafts, "model")),
            scaffold.local_init_op or Scaffold.default_local_init_op(),
        )
        assets = get_collection(GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, assets, main_op=start, saver=saver
        )
        builder.save(as_text)
        for name, source in (extra_assets or {}).items():
            (target := draft / "assets.extra" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
        draft.rename(folder)
    return os.fsencode(folder)
