import copy
import json
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import (
    RECIPE,
    assert_close,
    interrupted_soon,
    labels_of,
    reference_scores,
    rows,
    run_python,
    small_net,
)

from perceptile import Diverged, Error, Net


def read_only(array):
    array.flags.writeable = False
    return array


LAYOUTS = {
    "dense": lambda x: x,
    "read-only": read_only,
    "double": lambda x: x.astype(np.float64),
    "half": lambda x: x.astype(np.float16),
    "other byte order": lambda x: x.astype(x.dtype.newbyteorder()),
    "row stride": lambda x: np.hstack([x, x])[:, 2:7],
    "column stride": lambda x: np.hstack([x, x])[:, ::2],
    "by columns": np.asfortranarray,
    "reversed": lambda x: x[::-1],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "one row": lambda x: x[3][None],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_reference_scores(layout):
    net, x = small_net(), LAYOUTS[layout](rows(9))
    for call in (net.predict, net.predict_fp32, net.forward):
        y = call(x)
        assert type(y) is np.ndarray and y.dtype == np.float32
        assert_close(y, reference_scores(net, x))


def test_row_major_arrays_are_not_copied():
    net, x, y = small_net(), read_only(rows(50_000, 8)[:, :5]), np.zeros((50_000, 4), np.float32)
    labels = labels_of(x)
    tracemalloc.start()
    net.predict(x, y[:, :3])
    net.train(x, labels, 0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak <= labels.nbytes / 10
    assert_close(y[:, :3], reference_scores(net, x))
    assert not y[:, 3].any()


def test_no_rows_give_no_rows():
    assert small_net().predict(rows(0)).shape == (0, 3)


def test_a_recipe_is_a_name_or_text_or_a_dict_or_none():
    forms = ["table", json.dumps({"preset": "table"}), {"preset": "table", "layers": np.array([64, 64])}]
    assert [Net(form, "cpu", 5, 3).widths for form in forms] == [[5, 64, 64, 3]] * 3
    assert Net(None, "cpu", 5, 3).recipe["layers"] == [1000, 500]


def test_it_learns_labels():
    net, x = small_net(), rows(4000)
    net.train(x, labels_of(x), 0.01)
    first = net.take_stats()
    net.train(x, labels_of(x).astype(np.int32), 0.001)
    second = net.take_stats()
    assert second.loss < first.loss and second.errors <= 200


def test_a_row_with_no_weight_teaches_nothing():
    nets, x = [small_net(loss="mse"), small_net(loss="mse")], rows(16)
    weights = np.tile([1.0, 0.0], 8)
    for net, noise in zip(nets, (0, 100), strict=True):
        net.train(x, x[:, :3] + noise * (1 - weights[:, None]), 0.01, weights)
    assert nets[0].save() == nets[1].save() != small_net(loss="mse").save()


def test_an_update_follows_the_gradient():
    net, x, dy = small_net(optimizer={"kind": "sgd", "weight_decay": 0}), rows(7), rows(7, 3, 1)
    before = net.model().parameters
    net.forward(x)
    dx = net.backward(dy, np.empty_like(x))
    step = 1e-5 * np.eye(5)
    slopes = [(reference_scores(net, x + h) - reference_scores(net, x - h)) * dy / 2e-5 for h in step]
    assert_close(dx, np.sum(slopes, 2).T)
    gradient = net.gradient()
    net.update(0.5)
    assert_close(net.model().parameters, before - 0.5 * gradient)
    net.set_parameters(before)
    assert np.array_equal(net.model().parameters, before)


def test_a_saved_net_continues_bit_for_bit():
    net, x = small_net(), rows(64)
    net.train(x, labels_of(x), 0.01)
    net.save(Path("net.safetensors"))
    copies = [Net.load(source, "cpu", 1) for source in ("net.safetensors", net.save())]
    copies += [pickle.loads(pickle.dumps(net)), copy.deepcopy(net)]
    for each in [net, *copies]:
        each.train(x, labels_of(x), 0.01)
    assert {each.save() for each in copies} == {net.save()}
    assert np.array_equal(Net.from_model(net.model(), "cpu").predict(x), net.predict(x))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda net: net.predict(rows(2, 4)), "must be 2 x 5"),
        (lambda net: net.predict(rows(2)[0]), "2 dimensions"),
        (lambda net: net.predict(np.array(1.0)), "2 dimensions"),
        (lambda net: net.predict([[0.0] * 5]), "not a list"),
        (lambda net: net.predict(rows(2).astype(np.int64)), "must hold floats"),
        (lambda net: net.predict(rows(2).astype(np.complex64)), "must hold float16"),
        (lambda net: net.predict(rows(2).astype(object)), "must hold float16"),
        (lambda net: net.predict(rows(2) * np.nan), "not finite"),
        (lambda net: net.predict(rows(2), read_only(rows(2, 3))), "writable"),
        (lambda net: net.predict(rows(2), rows(3, 2).T), "row by row"),
        (lambda net: net.train(rows(2), np.array([0, 3]), 0.1), "label"),
        (lambda net: net.train(rows(2), np.array([0, 1]), -1), "rate"),
        (lambda net: net.train(rows(2), np.array([0, 1]), 0.1, np.ones(0)), "'weights'"),
        (lambda net: net.backward(rows(2, 3)), "needs a forward"),
        (lambda net: net.gradient(), "needs a forward"),
        (lambda net: net.update(0.1), "needs a forward"),
        (lambda net: net.set_parameters(np.ones(3, np.float32)), "'flat'"),
        (lambda net: Net("tabel", "cpu", 5, 3), "tabel"),
        (lambda net: Net({"layer": []}, "cpu", 5, 3), "layer"),
        (lambda net: Net(3, "cpu", 5, 3), "not a int"),
        (lambda net: Net(None, "cuda:99", 5, 3), "cuda:99"),
        (lambda net: Net.load(net.save()[:-1]), "the saved net"),
        (lambda net: Net.load("absent"), "absent"),
        (lambda net: Net.from_model(net), "perceptile.Model"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, cause):
    net = small_net()
    with pytest.raises(Error, match=cause):
        call(net)
    assert net.save() == small_net().save()


def test_divergence_has_its_own_exception():
    net = small_net(loss="mse", activation="relu", optimizer={"kind": "sgd"})
    with pytest.raises(Diverged):
        net.train(rows(800), rows(800, 3), 1e6)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("spoilt", range(3))
def test_a_bad_last_row_of_a_long_call_changes_nothing(dtype, spoilt):
    net, x = small_net(), rows(70_000).astype(dtype)
    arrays = [x, labels_of(x), np.ones(len(x), dtype)]
    arrays[spoilt][-1] = [np.inf, 3, -1][spoilt]
    with pytest.raises(Error):
        net.train(arrays[0], arrays[1], 0.01, arrays[2])
    assert net.save() == small_net().save()


def test_a_long_call_trains_as_short_ones_do():
    whole, pieces, x = small_net(batch=100), small_net(batch=100), rows(70_001)
    whole.train(x, labels_of(x), 0.01)
    for piece in np.split(x, [40_000]):
        pieces.train(piece, labels_of(piece), 0.01)
    assert whole.save() == pieces.save()


def test_ctrl_c_ends_a_long_call_early():
    net, x = small_net(layers=[1000, 1000], batch=128), rows(2_000_000)
    labels = labels_of(x)
    with interrupted_soon():
        net.train(x, labels, 0)
    # At a rate of 0, the whole call would have counted every error of the initial net.
    share = np.mean(net.predict(x[:2000]).argmax(1) != labels[:2000])
    assert net.take_stats().errors <= share * len(x) / 2


def test_threads_can_overlap():
    net, alone, x = Net(RECIPE, "cpu", 5, 3), Net(RECIPE, "cpu", 5, 3), rows(64)
    calls = [lambda: net.train(x, labels_of(x), 0.01), net.save] + [lambda: net.predict(x)] * 3
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda call: call(), calls * 200))
    for _ in range(200):
        alone.train(x, labels_of(x), 0.01)
    assert net.save() == alone.save()


def test_python_can_exit_while_a_daemon_thread_predicts():
    program = """
import threading, time, numpy, perceptile
net, x = perceptile.Net("table", "cpu", 5, 3, threads=1), numpy.ones((200, 5))
def serve():
    while True:
        net.predict(x)
threading.Thread(target=serve, daemon=True).start()
time.sleep(0.1)
print("done")
"""
    assert run_python("-c", program) == "done\n"


def test_a_forked_child_can_predict():
    script = """
import os, signal, numpy, perceptile
net = perceptile.Net({"layers": [256]}, "cpu", 256, 4, threads=2)
x = numpy.ones((4096, 256), "f")
y = net.predict(x)
if os.fork() == 0:
    signal.alarm(20)
    os._exit(0 if (net.predict(x) == y).all() else 1)
print(os.wait()[1])
"""
    assert run_python("-c", script).strip() == "0"


def test_a_bad_pickled_state_is_an_error():
    with pytest.raises(Error, match="not the state"):
        Net.__new__(Net).__setstate__(())
