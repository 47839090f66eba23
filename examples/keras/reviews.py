"""Is a film's review favourable? Run it with `anygpu run reviews.py lstm`, or `transformer`."""

import sys

import keras
from keras import layers

WORDS = 10_000
LENGTH = 200
WIDTH = 64


def lstm(x: keras.KerasTensor) -> keras.KerasTensor:
    return layers.Bidirectional(layers.LSTM(WIDTH))(x)


class Positions(keras.Layer):
    """Adds a learned vector for each position."""

    def __init__(self) -> None:
        super().__init__()
        self.supports_masking = True
        self.table = self.add_weight((LENGTH, WIDTH), "random_uniform")

    def call(self, x: keras.KerasTensor) -> keras.KerasTensor:
        return x + self.table


def transformer(x: keras.KerasTensor) -> keras.KerasTensor:
    x = Positions()(x)
    for _ in range(2):
        attended = layers.MultiHeadAttention(num_heads=4, key_dim=WIDTH // 4)(x, x)
        x = layers.LayerNormalization()(layers.Add()([x, attended]))
        mixed = layers.Dense(WIDTH)(layers.Dense(4 * WIDTH, activation="gelu")(x))
        x = layers.LayerNormalization()(layers.Add()([x, mixed]))
    return layers.GlobalAveragePooling1D()(x)


def make_model(kind: str) -> keras.Model:
    words = keras.Input((LENGTH,), dtype="int32")
    x = {"lstm": lstm, "transformer": transformer}[kind](
        layers.Embedding(WORDS, WIDTH, mask_zero=True)(words)
    )
    model = keras.Model(words, layers.Dense(1, activation="sigmoid")(x))
    model.compile("adam", "binary_crossentropy", metrics=["accuracy"])
    return model


if __name__ == "__main__":
    if sys.argv[1:] not in (["lstm"], ["transformer"]):
        sys.exit(__doc__)
    train, test = (
        (keras.utils.pad_sequences(reviews, LENGTH, padding="post"), labels)
        for reviews, labels in keras.datasets.imdb.load_data(num_words=WORDS)
    )
    make_model(sys.argv[1]).fit(*train, batch_size=64, epochs=2, validation_data=test)
