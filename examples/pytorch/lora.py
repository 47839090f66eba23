"""Fine-tunes a pretrained language model on a text file with LoRA, and then lets it write.

It needs the packages transformers and peft. The defaults fit a card with 4 GB.
"""

import argparse
from pathlib import Path

import anygpu.torch  # noqa: F401
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

DEVICE = "anygpu"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="what to learn from, in UTF-8")
    parser.add_argument(
        "--model",
        default="HuggingFaceTB/SmolLM2-135M-Instruct",
        help="a name on Hugging Face, such as distilbert/distilgpt2, or a folder",
    )
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--length", type=int, default=128, help="tokens in each sample")
    parser.add_argument("--output", default="adapter", help="the folder for the learned weights")
    options = parser.parse_args()

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    text = options.text.read_text("utf-8-sig")
    tokens = torch.tensor(tokenizer(text, verbose=False).input_ids)
    if len(tokens) < options.length:
        parser.error(f"the text has only {len(tokens)} tokens. Give more, or a smaller --length")
    samples = tokens.unfold(0, options.length, 1)

    pretrained = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    model = get_peft_model(pretrained, LoraConfig(r=8, lora_alpha=16, task_type="CAUSAL_LM"))
    model.to(DEVICE).train()
    optimizer = torch.optim.AdamW([x for x in model.parameters() if x.requires_grad], 1e-3)
    for step in range(1, options.steps + 1):
        batch = samples[torch.randint(len(samples), (options.batch,))].to(DEVICE)
        loss = model(input_ids=batch, labels=batch, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step == 1 or step % 10 == 0:
            print(f"step {step}: loss {loss.item():.3f}")
    print(f"peak memory: {torch.anygpu.max_memory_allocated() / 2**30:.2f} GiB")
    model.save_pretrained(options.output)

    prompt = tokens[None, :8].to(DEVICE)
    written = model.eval().generate(
        input_ids=prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=40, do_sample=False
    )
    print(tokenizer.decode(written[0]))


if __name__ == "__main__":
    main()
