"""A SavedModel of version 1 is a folder with meta graphs, a checkpoint and assets."""

import filecmp
import itertools
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from anygpu._messages import AssetFileDef, SavedModel, SignatureDef, TensorInfo
from anygpu._printable import printable
from anygpu.tf1._graph.graph import Graph, GraphKeys, get_default_graph
from anygpu.tf1._graph.session import Session
from anygpu.tf1._graph_defs import graph_files
from anygpu.tf1._sparse.tensors import SparseTensor
from anygpu.tf1._training.saver import Saver, import_meta_graph

TAGS = {"SERVING": "serve", "TRAINING": "train", "EVAL": "eval", "GPU": "gpu", "TPU": "tpu"}
SIGNATURE_NAMES = {
    "DEFAULT_SERVING_SIGNATURE_DEF_KEY": "serving_default",
    **{
        f"{each.upper()}_METHOD_NAME": f"tensorflow/serving/{each}"
        for each in ("classify", "predict", "regress")
    },
    **{f"{each}_INPUTS": "inputs" for each in ("CLASSIFY", "PREDICT", "REGRESS")},
    **{f"{each}_OUTPUTS": "outputs" for each in ("PREDICT", "REGRESS")},
    **{f"CLASSIFY_OUTPUT_{each.upper()}": each for each in ("classes", "scores")},
}
CONSTANTS = {
    "ASSETS_DIRECTORY": "assets",
    "ASSETS_KEY": "saved_model_assets",
    "LEGACY_INIT_OP_KEY": "legacy_init_op",
    "MAIN_OP_KEY": "saved_model_main_op",
    "SAVED_MODEL_FILENAME_PB": "saved_model.pb",
    "SAVED_MODEL_FILENAME_PBTXT": "saved_model.pbtxt",
    "VARIABLES_DIRECTORY": "variables",
    "VARIABLES_FILENAME": "variables",
}
_FILES = CONSTANTS["SAVED_MODEL_FILENAME_PB"], CONSTANTS["SAVED_MODEL_FILENAME_PBTXT"]
_INIT_KEYS = CONSTANTS["MAIN_OP_KEY"], CONSTANTS["LEGACY_INIT_OP_KEY"]


def _folder(export_dir: Any) -> Path:
    return Path(os.fsdecode(export_dir))


def _checkpoint(folder: Path) -> str:
    return str(folder / "variables" / "variables")


def maybe_saved_model_directory(export_dir: Any) -> bool:
    return any((_folder(export_dir) / name).is_file() for name in _FILES)


def _meta_graph(folder: Path, tags: Iterable[str]) -> Any:
    if (path := next(filter(Path.is_file, (folder / name for name in _FILES)), None)) is None:
        raise OSError(f"{printable(folder)} has no saved_model.pb; pass the folder that holds it")
    graphs = graph_files.read(SavedModel, path).meta_graphs
    found = next((each for each in graphs if set(each.meta_info_def.tags) == set(tags)), None)
    if found is None:
        known = [list(each.meta_info_def.tags) for each in graphs]
        raise RuntimeError(
            printable(f"{path} has graphs with the tags {known}, but none with {list(tags)}")
        )
    if found.HasField("object_graph_def"):
        raise NotImplementedError(
            f"{printable(path)} is a model of TensorFlow 2; load it with that"
        )
    return found


def _asset_feeds(meta_graph: Any, folder: Path, prefix: str) -> dict[str, str]:
    listed = (
        meta_graph.collection_def[key].any_list.value
        if (key := CONSTANTS["ASSETS_KEY"]) in meta_graph.collection_def
        else ()
    )
    assets = meta_graph.asset_file_def or [AssetFileDef.FromString(each.value) for each in listed]
    for each in assets:
        if Path(each.filename).is_absolute() or ".." in Path(each.filename).parts:
            raise ValueError(printable(f"the asset {each.filename} lies outside {folder}"))
    return {
        prefix + each.tensor_info.name: str(folder / "assets" / each.filename) for each in assets
    }


def load(
    sess: Any,
    tags: Iterable[str],
    export_dir: Any,
    import_scope: str | None = None,
    **saver_kwargs: Any,
) -> Any:
    folder = _folder(export_dir)
    meta_graph = _meta_graph(folder, tags)
    with sess.graph.as_default():
        prefix = (
            f"{sess.graph.unique_name(import_scope, mark_as_used=False)}/" if import_scope else ""
        )
        if saver := import_meta_graph(meta_graph, import_scope=import_scope, **saver_kwargs):
            saver.restore(sess, _checkpoint(folder))
    starts = [
        meta_graph.collection_def[key].node_list.value[0]
        for key in _INIT_KEYS
        if key in meta_graph.collection_def
    ]
    if (key := "__saved_model_init_op") in meta_graph.signature_def:
        starts.insert(0, meta_graph.signature_def[key].outputs[key].name)
    sess.run([prefix + each for each in starts[:1]], _asset_feeds(meta_graph, folder, prefix))
    return meta_graph


class SavedModelBuilder:
    def __init__(self, export_dir: Any) -> None:
        self._folder, self._model = _folder(export_dir), SavedModel(saved_model_schema_version=1)
        if self._folder.exists() and any(self._folder.iterdir()):
            raise AssertionError(
                f"{printable(self._folder)} exists and is not empty; export to another folder"
            )
        self._folder.mkdir(parents=True, exist_ok=True)

    def add_meta_graph_and_variables(
        self, sess: Any, tags: Iterable[str], *arguments: Any, saver: Any = None, **options: Any
    ) -> None:
        if self._model.meta_graphs:
            raise AssertionError("the variables are saved already; use add_meta_graph")
        with sess.graph.as_default():
            saver = saver or Saver(allow_empty=True)
            saver.save(sess, _checkpoint(self._folder), write_meta_graph=False, write_state=False)
            self._add(saver, tags, *arguments, **options)

    def add_meta_graph(
        self, tags: Iterable[str], *arguments: Any, saver: Any = None, **options: Any
    ) -> None:
        if not self._model.meta_graphs:
            raise AssertionError("call add_meta_graph_and_variables first")
        self._add(saver or Saver(allow_empty=True), tags, *arguments, **options)

    def _add(
        self,
        saver: Saver,
        tags: Iterable[str],
        signature_def_map: Any = None,
        assets_collection: Any = None,
        legacy_init_op: Any = None,
        clear_devices: bool = False,
        main_op: Any = None,
        strip_default_attrs: bool = False,
    ) -> None:
        meta_graph = saver.export_meta_graph(clear_devices=clear_devices)
        meta_graph.meta_info_def.tags[:] = tags
        for key, signature in (signature_def_map or {}).items():
            meta_graph.signature_def[key].CopyFrom(signature)
        if (start := main_op or legacy_init_op) is not None:
            meta_graph.collection_def[_INIT_KEYS[0]].node_list.value[:] = [start.name]
        for x in assets_collection or ():
            asset = AssetFileDef(
                tensor_info={"name": x.name},
                filename=self._copied(Path(os.fsdecode(x.constant.item()))),
            )
            listed = meta_graph.collection_def[CONSTANTS["ASSETS_KEY"]].any_list.value
            listed.add(
                type_url="type.googleapis.com/tensorflow.AssetFileDef",
                value=asset.SerializeToString(),
            )
        self._model.meta_graphs.append(meta_graph)

    def _copied(self, source: Path) -> str:
        """Returns the name of an asset's copy. Different files of one name get a number."""
        (folder := self._folder / "assets").mkdir(exist_ok=True)
        names = (source.name + f"_{i}" * bool(i) for i in itertools.count())
        name = next(
            x
            for x in names
            if not (folder / x).exists() or filecmp.cmp(source, folder / x, shallow=False)
        )
        shutil.copyfile(source, folder / name)
        return name

    def save(self, as_text: bool = False) -> bytes:
        graph_files.write(self._model, path := self._folder / _FILES[as_text], as_text)
        return os.fsencode(path)


Builder = SavedModelBuilder


def build_tensor_info(tensor: Any) -> Any:
    info = TensorInfo(dtype=tensor.dtype.as_datatype_enum, tensor_shape=tensor.shape.as_proto())
    if not isinstance(tensor, SparseTensor):
        info.name = tensor.name
    for part, x in tensor.fetches()._asdict().items() if isinstance(tensor, SparseTensor) else ():
        setattr(info.coo_sparse, f"{part}_tensor_name", x.name)
    return info


def get_tensor_from_tensor_info(
    tensor_info: Any, graph: Graph | None = None, import_scope: str | None = None
) -> Any:
    def named(name: str) -> Any:
        return (graph or get_default_graph()).get_tensor_by_name(
            f"{import_scope}/{name}" if import_scope else name
        )

    if tensor_info.name:
        return named(tensor_info.name)
    parts = (
        getattr(tensor_info.coo_sparse, f"{each}_tensor_name")
        for each in ("indices", "values", "dense_shape")
    )
    return SparseTensor(*map(named, parts))


def build_signature_def(
    inputs: Any = None, outputs: Any = None, method_name: str | None = None
) -> Any:
    return SignatureDef(inputs=inputs, outputs=outputs, method_name=method_name)


def _signature(method: str, *sides: Mapping[str, Any]) -> Any:
    inputs, outputs = (
        {key: build_tensor_info(x) for key, x in side.items() if x is not None} for side in sides
    )
    if not inputs or not outputs:
        raise ValueError("a signature needs inputs and outputs")
    return build_signature_def(inputs, outputs, f"tensorflow/serving/{method}")


def predict_signature_def(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Any:
    return _signature("predict", inputs, outputs)


def classification_signature_def(examples: Any, classes: Any, scores: Any) -> Any:
    return _signature("classify", {"inputs": examples}, {"classes": classes, "scores": scores})


def regression_signature_def(examples: Any, predictions: Any) -> Any:
    return _signature("regress", {"inputs": examples}, {"outputs": predictions})


def simple_save(
    session: Any, export_dir: Any, inputs: Any, outputs: Any, legacy_init_op: Any = None
) -> None:
    builder, signatures = (
        SavedModelBuilder(export_dir),
        {"serving_default": predict_signature_def(inputs, outputs)},
    )
    assets = session.graph.get_collection(GraphKeys.ASSET_FILEPATHS)
    builder.add_meta_graph_and_variables(
        session, ["serve"], signatures, assets, legacy_init_op, True
    )
    builder.save()


class Predictor:
    """Maps a dict of a SavedModel's inputs to one of its outputs."""

    def __init__(
        self,
        export_dir: Any,
        signature_def_key: str | None = None,
        *,
        tags: str | None = None,
        graph: Graph | None = None,
        config: Any = None,
    ) -> None:
        self.graph = graph or Graph()
        self.session = Session(graph=self.graph, config=config)
        signatures = load(self.session, (tags or "serve").split(","), export_dir).signature_def
        if (key := signature_def_key or "serving_default") not in signatures:
            raise ValueError(
                printable(f"the model has the signatures {sorted(signatures)}, but not {key}")
            )
        self.feed_tensors, self.fetch_tensors = (
            {name: get_tensor_from_tensor_info(info, self.graph) for name, info in side.items()}
            for side in (signatures[key].inputs, signatures[key].outputs)
        )

    def __call__(self, input_dict: Mapping[str, Any]) -> Any:
        if unknown := input_dict.keys() - self.feed_tensors.keys():
            raise ValueError(
                f"the model has the inputs {sorted(self.feed_tensors)}, but not {sorted(unknown)}"
            )
        return self.session.run(
            self.fetch_tensors, {self.feed_tensors[key]: x for key, x in input_dict.items()}
        )
