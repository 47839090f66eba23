"""Whole programs, each in a process of its own."""

import re
from pathlib import Path

import pytest
from anygpu.torch._releases import check_release
from comparing import python

README = Path(__file__).parents[2] / "README.md"

SAYS_CUDA = """
import io, threading, torch
assert torch.cuda.is_available() and torch.cuda.device_count() == 1
device = torch.device("cuda:0")
torch.cuda.manual_seed_all(0)
model = torch.nn.Linear(3, 2).cuda()
optimizer, scaler = torch.optim.Adam(model.parameters()), torch.amp.GradScaler(init_scale=8)
made = [
    torch.ones(3, device=device),
    torch.randn(3, device="cuda", generator=torch.Generator("cuda")),
    torch.ones(3, pin_memory=True).to("cuda", non_blocking=True),
    torch.tensor([1.0, 2, 3]).cuda(0),
    torch.cuda.FloatTensor([1, 2, 3]),
    torch.arange(3).type(torch.cuda.FloatTensor),
]
with device:
    made.append(torch.zeros(3))
thread = threading.Thread(target=lambda: made.append(torch.ones(3).to(device)))
thread.start(), thread.join()
start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
start.record()
with torch.autocast("cuda"):
    y = torch.compile(lambda x: model(x + torch.ones(3, device="cuda")))(torch.stack(made))
scaler.scale(y.float().sum()).backward()
scaler.step(optimizer)
end.record()
torch.cuda.synchronize()
file = io.BytesIO()
torch.save(model.cpu().state_dict(), file)
weight = torch.load(io.BytesIO(file.getvalue()), map_location="cuda")["weight"]
print(len(made), y.device, y.dtype, y.is_cuda, weight.device, scaler.get_scale())
assert start.elapsed_time(end) > 0
"""


def test_a_script_that_says_cuda_runs_unchanged():
    done = python("-m", "anygpu", "run", "-c", SAYS_CUDA)
    assert done.stdout == "8 anygpu:0 torch.float16 True anygpu:0 8.0\n"
    assert done.stderr.count("anygpu: ") == done.stderr.count('"cuda" in this script means') == 1


def test_the_program_in_the_readme_learns(capsys):
    exec(re.search(r"```python\n(.*?)```", README.read_text(), re.DOTALL)[1], {})
    assert float(capsys.readouterr().out.split()[-1]) > 0.95


def test_the_import_alone_redirects_nothing():
    script = (
        "import torch; before = torch.cuda.is_available, torch.Tensor.cuda; import anygpu.torch"
    )
    script += "; print(before == (torch.cuda.is_available, torch.Tensor.cuda))"
    script += "; print(torch.overrides._get_current_function_mode())"
    assert python("-c", script).stdout == "True\nNone\n"


def test_an_untested_release_gets_a_message():
    with pytest.raises(ImportError, match=r"anygpu needs PyTorch 2\.11 to .*, not 2\.9\.1"):
        check_release("2.9.1")
    with pytest.warns(UserWarning, match=r"anygpu was tested with PyTorch 2\.11"):
        check_release("3.0.0a0+git")


def test_a_script_goes_on_without_the_device_if_pytorch_is_too_old():
    script = "import torch; torch.__version__ = '2.9.1'; import anygpu.compat; print(torch.ones(1))"
    done = python("-c", script)
    assert done.stdout == "tensor([1.])\n"
    assert "is not redirected: anygpu needs PyTorch" in done.stderr


DATA_PARALLEL = """
import copy, sys, torch
from torch import distributed, nn

def work(rank, path):
    distributed.init_process_group("nccl", init_method=f"file://{path}", rank=rank, world_size=2)
    torch.cuda.set_device(rank)
    torch.manual_seed(0)
    whole, x = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1)), torch.randn(2, 5, 3)
    own = copy.deepcopy(whole).to(f"cuda:{rank}")
    own[0].bias.data += rank  # the first process's parameters must win
    shared = nn.parallel.DistributedDataParallel(own, device_ids=[rank])
    for model, batch in (whole, x), (shared, x[rank].cuda()):
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
    torch.testing.assert_close(own.state_dict(), whole.state_dict(), check_device=False)
    total = torch.tensor([rank + 1.0], device="cuda")
    distributed.all_reduce(total)
    distributed.barrier()
    assert (own[0].weight.device.type, total.item()) == ("anygpu", 3)
    distributed.destroy_process_group()

if __name__ == "__main__":
    torch.multiprocessing.spawn(work, (sys.argv[1],), nprocs=2)
    print("both agree")
"""


def test_two_processes_train_as_one_does_on_the_whole_batch(tmp_path):
    (tmp_path / "train.py").write_text(DATA_PARALLEL)
    done = python("-m", "anygpu", "run", tmp_path / "train.py", tmp_path / "rendezvous")
    assert done.stdout.endswith("both agree\n")
