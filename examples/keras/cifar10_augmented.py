"""CIFAR-10, with augmentation on the device. Run it with `anygpu run cifar10_augmented.py`."""

import keras
from keras import layers


def make_model() -> keras.Model:
    images = keras.Input((32, 32, 3))
    x = layers.RandomFlip("horizontal")(images)
    x = layers.RandomTranslation(0.1, 0.1)(x)
    x = layers.Rescaling(1 / 127.5, offset=-1)(x)
    for channels, stride in [(32, 1), (64, 2), (64, 1), (128, 2), (128, 1)]:
        x = layers.Conv2D(channels, 3, stride, "same", use_bias=False)(x)
        x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    model = keras.Model(images, layers.Dense(10)(layers.GlobalAveragePooling2D()(x)))
    model.compile(
        keras.optimizers.SGD(0.05, momentum=0.9, weight_decay=1e-3),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        metrics=["accuracy"],
    )
    return model


if __name__ == "__main__":
    train, test = keras.datasets.cifar10.load_data()
    make_model().fit(*train, batch_size=128, epochs=20, validation_data=test)
