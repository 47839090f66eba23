"""Libraries that choose the device themselves find "cuda" under `anygpu run`."""

import gzip
from pathlib import Path

import safetensors.torch
import torch
from comparing import DEVICE, assert_same, python

ROOT = Path(__file__).parents[3]

# Each script trains without a break and from a checkpoint, and compares the two.
TRAINER = """
import sys, peft, torch, transformers

def trained(checkpoint):
    transformers.set_seed(0)
    config = transformers.GPT2Config(n_layer=1, n_embd=16, n_head=2, vocab_size=50)
    lora = peft.LoraConfig(task_type="CAUSAL_LM")
    model = peft.get_peft_model(transformers.GPT2LMHeadModel(config), lora)
    data = [{"input_ids": ids, "labels": ids} for ids in torch.randint(50, (32, 10))]
    options = transformers.TrainingArguments(
        sys.argv[1], max_steps=6, save_steps=3, learning_rate=0.01, report_to=[], disable_tqdm=True
    )
    transformers.Trainer(model, options, train_dataset=data).train(checkpoint)
    return {name: x for name, x in model.named_parameters() if "lora_B" in name}

whole = trained(None)
torch.testing.assert_close(trained(sys.argv[1] + "/checkpoint-3"), whole)
print({(x.device.type, bool(x.abs().max() > 0.01)) for x in whole.values()})
"""

LIGHTNING = """
import sys, lightning, torch

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(3, 1)

    def training_step(self, x):
        devices.add(x.device.type)
        loss = self.layer(x).square().mean()
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.05)

def trained(epochs, checkpoint=None):
    torch.manual_seed(0)
    model, loader = Model(), torch.utils.data.DataLoader(torch.randn(16, 3), 4)
    trainer = lightning.Trainer(max_epochs=epochs, default_root_dir=sys.argv[1])
    trainer.fit(model, loader, ckpt_path=checkpoint)
    return model.layer.weight, trainer.checkpoint_callback.best_model_path

devices = set()
whole, (half, path) = trained(4)[0], trained(2)
torch.testing.assert_close(trained(4, path)[0], whole)
print({(device, not torch.equal(half, whole)) for device in devices})
"""


def last_line_of(script, folder):
    return python("-m", "anygpu", "run", "-c", script, folder).stdout.splitlines()[-1]


def test_the_trainer_of_transformers_resumes_with_peft(tmp_path):
    assert last_line_of(TRAINER, tmp_path) == "{('anygpu', True)}"


def test_lightning_resumes(tmp_path):
    assert last_line_of(LIGHTNING, tmp_path) == "{('anygpu', True)}"


def test_safetensors_saves_and_loads(tmp_path):
    expected = {"a": torch.randn(3, 4), "b": torch.randn(5).bfloat16()}
    safetensors.torch.save_file({k: x.to(DEVICE) for k, x in expected.items()}, tmp_path / "file")
    loaded = safetensors.torch.load_file(tmp_path / "file")
    assert_same(loaded, expected, 0)


def test_the_classifier_learns(tmp_path):
    raw = tmp_path / "FashionMNIST" / "raw"
    raw.mkdir(parents=True)
    for file in Path("/usr/share/datasets/fashion-mnist").glob("*.gz"):
        (raw / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
    done = python(ROOT / "examples/pytorch/classifier.py", "--data", tmp_path, "--steps", 60)
    assert float(done.stdout.split()[-1]) > 0.75


def test_lora_learns_a_text(tmp_path):
    (tmp_path / "text").write_text("Blue owls knit seven loud maps under the piano. " * 4)
    options = "--steps", 20, "--batch", 2, "--length", 16, "--output", tmp_path / "adapter"
    lines = python(
        ROOT / "examples/pytorch/lora.py", tmp_path / "text", *options
    ).stdout.splitlines()
    assert float(lines[2].split()[-1]) < 0.7 * float(lines[0].split()[-1])
    assert (tmp_path / "adapter" / "adapter_model.safetensors").exists()
