"""Threads, signals, forks and memory."""

import os
import textwrap
import warnings
from concurrent.futures import ThreadPoolExecutor

import anygpu as ag
import numpy as np
import pytest
from drawing import run_python

pytestmark = pytest.mark.sampled

# Far more work than the tests wait for, in one plan.
ENDLESS = "ag.scan(lambda c, _: (ag.sin(c @ c), None), ag.ones((256, 256)), length=10**8)[0]"


def run(code):
    return run_python(
        "-c", "import anygpu as ag, os, signal, sys, threading\n" + textwrap.dedent(code)
    )


def test_importing_opens_no_device():
    has_driver = "'OpenCL' in open('/proc/self/maps').read()"
    code = f"import anygpu, sys; print('numpy' in sys.modules, {has_driver})"
    assert run_python("-c", code, env=os.environ | {"ANYGPU_DEVICE": "absent"}) == "False False\n"


@pytest.mark.opencl
def test_the_packages_program_helps_to_compile(tmp_path):
    code = "import anygpu as ag; x = ag.arange(6.0).reshape(2, 3); print(ag.sum(x @ x.T).item())"
    settings = {"ANYGPU_BUILD_PROCESSES": "2", "ANYGPU_DEBUG": "start"}
    settings["ANYGPU_CACHE_DIR"] = str(tmp_path)
    output = run_python("-c", code, env=os.environ | settings)
    assert output.startswith("83.0\n")
    assert "kernels from 2 processes" in output


def test_timing_the_launches_of_a_plan_changes_no_result():
    code = "import anygpu as ag; x = ag.arange(6.0).reshape(2, 3); print(ag.sum(x @ x.T).item())"
    output = run_python("-c", code, env=os.environ | {"ANYGPU_DEBUG": "times"})
    assert output.startswith("83.0\n")
    assert " 1x2x2x3\n" in output


def test_threads_share_arrays():
    shared, double = ag.arange(100.0) + 1, ag.jit(lambda x: x * 2)

    def work(number):
        x = shared * 0
        for _ in range(100):
            x = x + ag.grad(lambda y: double(y * shared).sum())(x) * number
        return x[-1].item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [0, 20000, 40000, 60000]


@pytest.mark.parametrize(
    "work", [ENDLESS, "ag.jit(lambda x: ag.while_loop(lambda c: c > 0, abs, x))(1.0)"]
)
def test_another_thread_runs_during_a_wait_and_interrupts_it(work):
    output = run(f"""
        threading.Timer(2, signal.raise_signal, [signal.SIGINT]).start()
        try:
            {work}.numpy()
        except KeyboardInterrupt:
            print("interrupted", ag.arange(3).sum())
    """)
    assert output == "interrupted 3\n"


@pytest.mark.opencl
def test_ctrl_c_during_a_compile_leaves_the_device_usable(tmp_path):
    code = """if True:
        import anygpu as ag, os, signal, threading, time
        from pathlib import Path

        def interrupt_once_a_program_is_built():
            while len(list(kernels.iterdir())) == known:
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGINT)

        def many_kernels(x):
            for _ in range(250):
                x = (x - x.max(0))[1:]
            return x

        ag.ones(1).item()
        kernels = Path(os.environ["ANYGPU_CACHE_DIR"], "kernels")
        known = len(list(kernels.iterdir()))
        threading.Thread(target=interrupt_once_a_program_is_built).start()
        try:
            ag.jit(many_kernels)(ag.ones((300, 3)))
        except KeyboardInterrupt:
            print(ag.arange(4).sum(), len(list(kernels.iterdir())) < 200)
    """
    caches = {"ANYGPU_CACHE_DIR": str(tmp_path / "ours"), "POCL_CACHE_DIR": str(tmp_path / "pocl")}
    output = run_python("-c", code, env=os.environ | caches)
    # On Ctrl-C, LLVM removes the file that it is writing, and may complain before it is retried.
    assert output.replace("1 error generated.\n", "") == "6 True\n"


@pytest.mark.opencl
def test_no_link_goes_on_behind_the_callers_back(tmp_path):
    code = """if True:
        import anygpu as ag, os
        from pathlib import Path

        def linked():
            return set(Path(os.environ["POCL_CACHE_DIR"]).rglob("*.so"))

        x = ag.sin(ag.arange(11.0))
        ag.eval(x)
        before = linked()
        ag.default_device().synchronize()
        print(linked() == before)
    """
    assert run_python("-c", code, env=os.environ | {"POCL_CACHE_DIR": str(tmp_path)}) == "True\n"


def test_a_device_at_work_holds_up_no_array_and_no_other_thread():
    output = run(f"""
        def look_and_interrupt():
            import time
            time.sleep(2)
            lazy = ag.asarray([1, 2]) + known
            print(lazy.shape, ag.default_device().bytes_in_use > 0, flush=True)
            signal.raise_signal(signal.SIGINT)

        known = ag.asarray([3, 4])
        threading.Thread(target=look_and_interrupt).start()
        try:
            {ENDLESS}.numpy()
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert output == "(2,) True\ninterrupted\n"


@pytest.mark.opencl
def test_a_thread_on_the_cpu_device_does_not_wait_for_another_device():
    output = run(f"""
        def load_and_interrupt():
            import time
            time.sleep(2)
            batch = ag.arange(4.0, device="cpu")
            print(ag.jit(ag.grad(lambda x: (x * x).sum()))(batch).tolist(), flush=True)
            signal.raise_signal(signal.SIGINT)

        threading.Thread(target=load_and_interrupt).start()
        try:
            {ENDLESS}.numpy()
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert output == "[0.0, 2.0, 4.0, 6.0]\ninterrupted\n"


def test_a_traced_function_may_wait_for_another_threads_arrays():
    def function(x):
        with ThreadPoolExecutor(1) as pool:
            return x * pool.submit(lambda: ag.arange(4).sum().item()).result(timeout=60)

    assert ag.jit(function)(ag.ones(())) == 6


def test_threads_update_large_arrays_while_others_read_them():
    x, increase = ag.zeros((512, 256)), ag.jit(lambda y: y.__iadd__(1))

    def read(_):
        snapshot = x.copy()
        return (snapshot.max() - snapshot.min()).item()

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(lambda: [increase(x) for _ in range(150)]) for _ in range(2)]
        assert set(pool.map(read, range(300))) == {0}
        assert [len(each.result()) for each in writers] == [150, 150]
    assert x[0, 0] == 300


def test_jit_keeps_only_its_latest_plans():
    traced = []
    function = ag.jit(lambda x: traced.append(len(x)) or x)
    with warnings.catch_warnings(action="error"):
        for length in [*range(1, 66), 65, 2, 1]:
            function(ag.ones(length))
    assert traced[65:] == [1]


def test_jit_warns_of_an_int_that_keeps_changing():
    function = ag.jit(lambda x, count: x * count)
    with pytest.warns(UserWarning, match="32 times"):
        assert [function(ag.ones(()), count).item() for count in range(33)] == list(range(33))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows cannot fork")
def test_a_forked_child_gets_an_error():
    output = run("""
        x = ag.ones(3) + 1
        x.numpy()
        if os.fork() == 0:
            try:
                print(x + 1)
            except ag.Error as error:
                print(error)
            sys.exit()
        print(os.wait()[1], x.sum())
    """)
    assert 'get_context("spawn")\n0 6.0\n' in output


def test_the_process_ends_while_a_daemon_computes():
    run("""
        def work():
            while True:
                (ag.ones(999) * 2).numpy()
                started.set()
        started = threading.Event()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
    """)


def test_long_lazy_loops_keep_flat_memory():
    x, total, batch = ag.zeros(9), ag.zeros(()), np.ones(1 << 20, "float32")
    for _ in range(100_000):
        x = x + 1
    assert x[0] == 100_000
    sums, peak = [], 0
    for _ in range(300):
        sums.append(ag.asarray(batch).sum())
        total += sums[-1]
        peak = max(peak, ag.default_device().bytes_in_use)
    assert total == 300 << 20
    assert peak < 400 << 20
