"""Fine-tunes a pretrained language model on a text file with KerasHub, and then lets it write.

It needs the extra keras-hub. Run it with `anygpu run`.
"""

import argparse
from pathlib import Path

import keras
import keras_hub
import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="what to learn from, in UTF-8")
    parser.add_argument("--preset", default="hf://distilbert/distilgpt2")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--length", type=int, default=128, help="tokens in each sample")
    parser.add_argument("--lora", type=int, metavar="RANK", help="train only adapters of this rank")
    parser.add_argument("--prompt", default="Once upon a time")
    parser.add_argument("--output", default="finetuned", help="the folder for the new preset")
    options = parser.parse_args()

    keras.utils.set_random_seed(0)
    model = keras_hub.models.CausalLM.from_preset(options.preset)
    preprocessor = model.preprocessor
    tokens = np.array(preprocessor.tokenizer(options.text.read_text("utf-8-sig")))
    count = len(tokens) // (options.length + 1)
    if not count:
        parser.error(f"the text has only {len(tokens)} tokens. Give more, or a smaller --length")
    samples = tokens[: count * (options.length + 1)].reshape(count, -1)

    if options.lora:
        model.backbone.enable_lora(options.lora)
    model.compile(
        keras.optimizers.AdamW(1e-3 if options.lora else 5e-5),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        sampler="top_k",
    )
    model.preprocessor = None  # the samples are tokens already
    inputs = {"token_ids": samples[:, :-1], "padding_mask": np.ones_like(samples[:, 1:], bool)}
    model.fit(inputs, samples[:, 1:], batch_size=options.batch, epochs=options.epochs)

    model.preprocessor = preprocessor
    print(model.generate(options.prompt, max_length=options.length))
    model.save_to_preset(options.output)


if __name__ == "__main__":
    main()
