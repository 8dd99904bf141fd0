"""Calls timed by the host's clock, as a program would see them."""

import math
import time
from collections.abc import Callable

Call = Callable[[], object]
Times = dict[str, list[float]]


def time_calls(contenders: dict[str, Call], wait: Call, pause: float = 0) -> Times:
    """Microseconds a call, as in host_timing.cpp. The pause lets one library's threads stop spinning."""

    def seconds(call: Call, calls: int) -> float:
        time.sleep(pause)
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    def warm_seconds(call: Call) -> float:
        first = seconds(call, 1)
        second = first if first > 1 else seconds(call, 1)
        return second if second >= 0.03 else seconds(call, 20)

    warm = {name: warm_seconds(call) for name, call in contenders.items()}
    times: Times = {name: [] for name in contenders}
    for _ in range(1 if max(warm.values()) > 1 else 7):
        for name, call in contenders.items():
            times[name].append(1e6 * seconds(call, math.ceil(0.01 / warm[name])))
    return times
