"""What `run_chapters` puts into a chapter's kernel: the GPU, smaller samples, and the meters.

It runs in the chapter's Python, which may lack ssccd_utils until the set-up cell has run.
"""

import collections
import ctypes
import json
import math
import re
import signal
import time
from pathlib import Path

import psutil
import torch
from simulated_gpu import SimulatedGPU, gpu

INTERVAL = 0.01  # seconds of CPU time between two samples
PICTURE_SIDE = 224  # the one whole number that a chapter picks and that is no count
STARTING = ("<frozen importlib", "/numba/core/")
DRAWING = ("/matplotlib/", "/mpl_toolkits/", "/ssccd_utils/display/output.py")


def cut_down(quick, full, fraction, least):
    """The value for the full scale, with a count cut to `fraction` of its way up from a small one.

    The small one is a quarter of the quick count, but not under `least` unless that one is.
    """
    if isinstance(full, dict) and "epochs" in full:
        return {**full, "epochs": 1}
    if type(quick) is not int or full == PICTURE_SIDE:
        return full
    if full is None or full > 10 * quick >= 5000:  # a training set on disk: one batch of it
        return 64
    small = max(quick // 4, min(quick, least))
    step = 4 if small > 100 else 2 if small > least else 1  # chapters halve their larger samples
    return small + step * math.ceil(fraction * (full - small) / step)


class Heap(ctypes.Structure):
    """glibc's mallinfo2. Unlike the resident size, it leaves out what was freed and is kept."""

    _fields_ = [
        ("before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("between", ctypes.c_size_t * 2),
        ("used", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    ]


class Meter:
    """Samples where the CPU time goes, and how much memory each cell needs."""

    def __init__(self, simulation):
        self.gpu, self.cells, self.busy = simulation, [], False
        self.mallinfo = ctypes.CDLL(None).mallinfo2
        self.mallinfo.restype = Heap
        self.toll = self.toll_of_a_call()
        self.seconds = collections.Counter(starting=time.process_time())
        self.places = collections.Counter()
        self.last = self.host_seconds()
        self.new_cell()
        signal.signal(signal.SIGPROF, self.sample)
        signal.setitimer(signal.ITIMER_PROF, INTERVAL, INTERVAL)

    def toll_of_a_call(self, calls=20_000):
        """The time that torch takes to hand a call to the simulation, which cannot see it."""
        tensor = torch.zeros(1)

        def outside():
            start = time.process_time() - self.gpu.own_seconds
            for _ in range(calls):
                tensor.dim()
            return time.process_time() - self.gpu.own_seconds - start

        with torch._C.DisableTorchFunction():
            plain = outside()
        return (outside() - plain) / calls

    def host_seconds(self):
        simulation = self.gpu.own_seconds + self.toll * self.gpu.calls
        return time.process_time() - self.gpu.device_seconds - simulation

    def sample(self, _, frame):
        if self.busy:
            return
        self.busy, account = True, self.gpu.charge(None)
        now, stack = self.host_seconds(), []
        while frame:
            stack.append((frame.f_code.co_filename, frame.f_code.co_name))
            frame = frame.f_back
        kind = "host"
        for name, marks in {"drawing": DRAWING, "starting": STARTING}.items():
            if any(mark in file for file, _ in stack for mark in marks):
                kind = name
        self.seconds[kind] += now - self.last
        if kind == "host":
            ours = (f"{Path(f).stem}.{name}" for f, name in stack if "/ssccd_utils/" in f)
            self.places[next(ours, f"cell {len(self.cells) - 1}")] += now - self.last
        if account not in ("device", "own"):  # there, new tensors are not yet on the device
            self.cells[-1]["host"] = max(self.cells[-1]["host"], self.host_bytes())
        self.last, self.busy = self.host_seconds(), False
        self.gpu.charge(account)

    def host_bytes(self):
        heap = self.mallinfo()
        return heap.mapped + heap.used - self.gpu.bytes

    def new_cell(self, *_):
        if self.cells:
            self.cells[-1]["device"] = self.gpu.peak_bytes
        self.gpu.peak_bytes = self.gpu.bytes
        self.cells.append({"host": self.host_bytes()})

    def results(self):
        signal.setitimer(signal.ITIMER_PROF, 0)
        return {
            "libraries": psutil.Process().memory_info().shared,
            "seconds": {**self.seconds, "device": self.gpu.device_seconds},
            "on the host": dict(self.places.most_common(8)),
            "cells": self.cells[:-1],
        }


def start(shell, kind, measure, fraction, least):
    """Prepare the kernel, and return a function that writes the measurements to a file."""
    meter, cut = None, []
    if kind:
        simulation = (SimulatedGPU if measure else gpu)(kind).__enter__()
    if measure:
        meter = Meter(simulation)
        shell.events.register("post_run_cell", meter.new_cell)

    def pick(_, quick, full):
        value = cut_down(quick, full, fraction, least)
        if type(quick) is int:
            cut.append(value)
        return value

    def cut_the_picks(*_):
        if "run" in shell.user_ns:
            type(shell.user_ns["run"]).pick = pick
            shell.events.unregister("pre_run_cell", cut_the_picks)

    if fraction is not None:
        shell.events.register("pre_run_cell", cut_the_picks)

    def finish(path):
        results = meter.results() if meter else {}
        if (status := Path("/proc/self/status")).exists():  # getrusage would count the parent's
            results["process"] = 1024 * int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1])
        if torch.cuda.is_initialized():  # a real GPU
            results["card"] = {
                "allocated": torch.cuda.max_memory_allocated(),
                "reserved": torch.cuda.max_memory_reserved(),
            }
        Path(path).write_text(json.dumps({**results, "picked": cut}))

    return finish
