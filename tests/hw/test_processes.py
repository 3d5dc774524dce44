import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from macc9.golden import Macc9Error
from macc9.hw.processes import run_tool, stop_tools


def test_stopping_one_threads_tool_leaves_anothers_running(tmp_path):
    started = queue.Queue()

    def wait_for_file():
        command = ["sh", "-c", "echo started; until [ -e go ]; do sleep 0.1; done"]
        return run_tool(
            command, label="waiting", folder=tmp_path, on_line=lambda _: started.put(threading.get_ident())
        )

    with ThreadPoolExecutor(2) as pool:
        doomed, thread = pool.submit(wait_for_file), started.get()
        spared, _ = pool.submit(wait_for_file), started.get()
        stop_tools({thread})
        (tmp_path / "go").touch()
    assert spared.result() == "started"
    with pytest.raises(Macc9Error, match="killed by signal 9"):
        doomed.result()
