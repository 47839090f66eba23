"""The ready-made Estimators: linear models, deep ones, and the sum of both."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from anygpu.tf1._control import control_flow
from anygpu.tf1._estimator import feature_columns as columns
from anygpu.tf1._estimator.estimator import Estimator
from anygpu.tf1._estimator.heads import Classification, Head, Regression
from anygpu.tf1._estimator.settings import ModeKeys
from anygpu.tf1._graph.building import Function
from anygpu.tf1._graph.graph import GraphKeys, control_dependencies, get_collection
from anygpu.tf1._models import layers, normalization
from anygpu.tf1._models.losses import Reduction
from anygpu.tf1._models.scopes import _refuse_partitioner, variable_scope
from anygpu.tf1._ops import elementwise, nn
from anygpu.tf1._ops.assignments import assign_add
from anygpu.tf1._training import optimizers
from anygpu.tf1._training.schedules import get_global_step

_OPTIMIZERS = {
    "Adagrad": optimizers.AdagradOptimizer,
    "Adam": optimizers.AdamOptimizer,
    "Ftrl": optimizers.FtrlOptimizer,
    "RMSProp": optimizers.RMSPropOptimizer,
    "SGD": optimizers.GradientDescentOptimizer,
}


class _Part(NamedTuple):
    scope: str
    logits: Function  # takes the features, the number of units, and whether it trains
    optimizer: Any
    learning_rate: float

    def minimize(self, loss: Any) -> Any:
        given = self.optimizer
        if isinstance(given, str) and given not in _OPTIMIZERS:
            raise ValueError(f"the optimizer is one of {', '.join(_OPTIMIZERS)}, not {given!r}")
        own = (
            _OPTIMIZERS[given](self.learning_rate)
            if isinstance(given, str)
            else given()
            if callable(given)
            else given
        )
        return own.minimize(
            loss, var_list=get_collection(GraphKeys.TRAINABLE_VARIABLES, f"{self.scope}/")
        )


def _linear(given: Any, optimizer: Any, most_rate: float, combiner: str) -> list[_Part]:
    def logits(features: Any, units: int, _: bool) -> Any:
        return columns.linear_model(features, chosen, units, combiner)

    chosen = list(given or ())
    return (
        [_Part("linear", logits, optimizer, min(most_rate, len(chosen) ** -0.5))] if chosen else []
    )


def _deep(
    given: Any,
    optimizer: Any,
    rate: float,
    hidden_units: Sequence[int],
    activation: Any,
    dropout: Any,
    batch_norm: bool,
) -> list[_Part]:
    def logits(features: Any, units: int, is_training: bool) -> Any:
        with variable_scope("input_from_feature_columns"):
            x = columns.input_layer(features, chosen)
        for i, count in enumerate(hidden_units):
            x = layers.dense(x, count, activation, name=f"hiddenlayer_{i}")
            x = x if dropout is None else layers.dropout(x, dropout, training=is_training)
            if batch_norm:
                x = normalization.batch_normalization(
                    x, momentum=0.999, training=is_training, name=f"hiddenlayer_{i}/batchnorm_{i}"
                )
        return layers.dense(x, units, name="logits")

    chosen = list(given or ())
    return [_Part("dnn", logits, optimizer, rate)] if chosen else []


def _estimator(parts: list[_Part], head: Head, partitioner: Any, *settings: Any) -> Estimator:
    """The settings are the folder, the config and the warm start."""

    def minimize(loss: Any) -> Any:
        with control_dependencies(
            [*(part.minimize(loss) for part in parts), *get_collection(GraphKeys.UPDATE_OPS)]
        ):
            return control_flow.group(assign_add(get_global_step(), 1))

    def model_fn(features: Any, labels: Any, mode: str) -> Any:
        terms = []
        for part in parts:
            with variable_scope(part.scope):
                terms.append(part.logits(features, head.units, mode == ModeKeys.TRAIN))
        return head.spec(features, labels, mode, functools.reduce(elementwise.add, terms), minimize)

    _refuse_partitioner(partitioner)
    if not parts:
        raise ValueError("a model needs feature columns")
    return Estimator(model_fn, settings[0], settings[1], None, settings[2])


def LinearClassifier(
    feature_columns: Any,
    model_dir: Any = None,
    n_classes: int = 2,
    weight_column: Any = None,
    label_vocabulary: Any = None,
    optimizer: Any = "Ftrl",
    config: Any = None,
    partitioner: None = None,
    warm_start_from: Any = None,
    loss_reduction: str = Reduction.SUM,
    sparse_combiner: str = "sum",
) -> Estimator:
    head = Classification(n_classes, weight_column, label_vocabulary, loss_reduction)
    return _estimator(
        _linear(feature_columns, optimizer, 0.2, sparse_combiner),
        head,
        partitioner,
        model_dir,
        config,
        warm_start_from,
    )


def LinearRegressor(
    feature_columns: Any,
    model_dir: Any = None,
    label_dimension: int = 1,
    weight_column: Any = None,
    optimizer: Any = "Ftrl",
    config: Any = None,
    partitioner: None = None,
    warm_start_from: Any = None,
    loss_reduction: str = Reduction.SUM,
    sparse_combiner: str = "sum",
) -> Estimator:
    head = Regression(label_dimension, weight_column, loss_reduction)
    return _estimator(
        _linear(feature_columns, optimizer, 0.2, sparse_combiner),
        head,
        partitioner,
        model_dir,
        config,
        warm_start_from,
    )


def DNNClassifier(
    hidden_units: Sequence[int],
    feature_columns: Any,
    model_dir: Any = None,
    n_classes: int = 2,
    weight_column: Any = None,
    label_vocabulary: Any = None,
    optimizer: Any = "Adagrad",
    activation_fn: Any = nn.relu,
    dropout: Any = None,
    input_layer_partitioner: None = None,
    config: Any = None,
    warm_start_from: Any = None,
    loss_reduction: str = Reduction.SUM,
    batch_norm: bool = False,
) -> Estimator:
    parts = _deep(
        feature_columns, optimizer, 0.05, hidden_units, activation_fn, dropout, batch_norm
    )
    head = Classification(n_classes, weight_column, label_vocabulary, loss_reduction)
    return _estimator(parts, head, input_layer_partitioner, model_dir, config, warm_start_from)


def DNNRegressor(
    hidden_units: Sequence[int],
    feature_columns: Any,
    model_dir: Any = None,
    label_dimension: int = 1,
    weight_column: Any = None,
    optimizer: Any = "Adagrad",
    activation_fn: Any = nn.relu,
    dropout: Any = None,
    input_layer_partitioner: None = None,
    config: Any = None,
    warm_start_from: Any = None,
    loss_reduction: str = Reduction.SUM,
    batch_norm: bool = False,
) -> Estimator:
    parts = _deep(
        feature_columns, optimizer, 0.05, hidden_units, activation_fn, dropout, batch_norm
    )
    head = Regression(label_dimension, weight_column, loss_reduction)
    return _estimator(parts, head, input_layer_partitioner, model_dir, config, warm_start_from)


def _combined(make_head: Function) -> Function:
    def make(
        model_dir: Any = None,
        linear_feature_columns: Any = None,
        linear_optimizer: Any = "Ftrl",
        dnn_feature_columns: Any = None,
        dnn_optimizer: Any = "Adagrad",
        dnn_hidden_units: Any = None,
        dnn_activation_fn: Any = nn.relu,
        dnn_dropout: Any = None,
        *,
        input_layer_partitioner: None = None,
        config: Any = None,
        warm_start_from: Any = None,
        batch_norm: bool = False,
        linear_sparse_combiner: str = "sum",
        **of_head: Any,
    ) -> Estimator:
        parts = _deep(
            dnn_feature_columns,
            dnn_optimizer,
            0.001,
            dnn_hidden_units,
            dnn_activation_fn,
            dnn_dropout,
            batch_norm,
        )
        parts += _linear(linear_feature_columns, linear_optimizer, 0.005, linear_sparse_combiner)
        return _estimator(
            parts, make_head(**of_head), input_layer_partitioner, model_dir, config, warm_start_from
        )

    return make


@_combined
def DNNLinearCombinedClassifier(
    n_classes: int = 2,
    weight_column: Any = None,
    label_vocabulary: Any = None,
    loss_reduction: str = Reduction.SUM,
) -> Head:
    return Classification(n_classes, weight_column, label_vocabulary, loss_reduction)


@_combined
def DNNLinearCombinedRegressor(
    label_dimension: int = 1, weight_column: Any = None, loss_reduction: str = Reduction.SUM
) -> Head:
    return Regression(label_dimension, weight_column, loss_reduction)
