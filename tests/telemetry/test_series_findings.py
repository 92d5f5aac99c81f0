"""What is found in series, when it began, and what can be learned from it."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

from casegraph import Memory
from casegraph.telemetry.onset import onset_in
from casegraph.telemetry.series import found_in_series, with_components
from casegraph.telemetry.series.conditions import MOST_NUMBERS
from casegraph.telemetry.window import Series, Window

STEP = 60 * 10**6
ONSET_TIME = datetime(2024, 5, 13, 8, 22, tzinfo=UTC)
ONSET = int(ONSET_TIME.timestamp()) * 10**6
SINCE = np.arange(-80, 40)
TIMES = ONSET + STEP * SINCE
FAULTY = SINCE >= 0
NOISE = np.random.default_rng(0).normal(1, 0.02, len(SINCE))


def series_of(columns):
    return Series(list(columns), TIMES, np.array(list(columns.values()), float))


def texts(columns):
    return [signal.text for signal in found_in_series(series_of(columns), ONSET).signals]


def quiet(seed, copies=10):
    random = np.random.default_rng(seed)
    size = len(SINCE)
    columns = {}
    for copy in range(copies):
        shapes = {
            "cpu": random.normal(40, 3, size),
            "latency": random.lognormal(0, 0.7, size),
            "errors": random.poisson(0.1, size),
            "replicas": np.full(size, 3),
            "memory": 500 + np.cumsum(random.normal(0, 2, size)),
            "disk_used": 100 + np.arange(size) / 3,
            "requests_total": np.cumsum(random.poisson(90, size)),
            "load": 9 + np.sin(SINCE / 4 + copy) + random.normal(0, 0.1, size),
            "queue": np.where(random.random(size) < 0.3, np.nan, random.normal(5, 1, size)),
        }
        columns.update({f"s{copy}.{metric}": values for metric, values in shapes.items()})
    return columns


@pytest.mark.parametrize(
    ("after", "text"),
    [
        (14 * NOISE, "rose 14 times at 08:22"),
        (NOISE / 2, "fell 50% at 08:22"),
        (NOISE + SINCE / 10, "drifts up since 08:2"),
        (NOISE + 0.5 * (-1.0) ** SINCE, "swings since 08:22"),
        (np.where((SINCE == 9) | (SINCE == 10), 2, NOISE), "spiked at 08:31"),
        (np.where(SINCE > 35, 2, NOISE), "rose 2 times at 08:58"),
        (1.0, "froze at 08:22"),
        (np.nan, "vanished at 08:22"),
    ],
)
def test_each_kind_of_change_is_told_in_words(after, text):
    (found,) = texts({"cart-7d9f8b6c5-x2k4p.latency": np.where(FAULTY, after, NOISE), "x": NOISE})
    assert found.startswith(f"cart.latency {text}")


@pytest.mark.parametrize("seed", range(5))
def test_a_quiet_window_gives_no_signal_and_keeps_the_alerts_time(seed):
    assert texts(quiet(seed)) == []
    assert onset_in(Window(series_of(quiet(seed))), ONSET) == ONSET


def test_a_constant_that_stirs_does_not_outrank_a_real_change():
    found = texts(
        {
            "a.limit": np.where(FAULTY, 100.01, 100),
            "b.errors": np.where(SINCE == 5, 1, 0),
            "c.swap": np.where(FAULTY, 1e-6, 0),
            "cart.latency": np.where(FAULTY, 3, 1) * NOISE,
        }
    )
    assert [text.split()[0] for text in found] == ["cart.latency", "c.swap"]


@pytest.mark.parametrize("name", ["cart.requests_total", "cart.served"])
def test_a_counter_is_read_as_a_rate_across_a_reset(name):
    def counter(rates):
        counts = np.cumsum(rates * 60 * NOISE)
        return np.where(SINCE < -20, counts + 1e6, counts - counts[SINCE == -21])

    assert texts({name: counter(10)}) == []
    (text,) = texts({name: counter(np.where(FAULTY, 50, 10))})
    assert text.startswith(f"{name} rose 5 times at 08:22")
    assert text.endswith("/s")


@pytest.mark.parametrize("name", ["cart.memory", "cart.thread_count", "cart.x"])
def test_a_leak_is_not_taken_for_a_counter(name):
    (text,) = texts({name: 100 + 5 * np.maximum(SINCE + 1, 0)})
    assert text.startswith(f"{name} drifts up")
    assert text.endswith("from 100 to 300")


def test_a_histogram_gives_its_mean():
    (text,) = texts(
        {
            "cart.duration_seconds_count": np.cumsum(100 * NOISE),
            "cart.duration_seconds_sum": np.cumsum(100 * NOISE * np.where(FAULTY, 0.8, 0.1)),
        }
    )
    assert text == "cart.duration_seconds_mean rose 8 times at 08:22, from 0.1 to 0.8"


def test_percentiles_that_move_alike_give_one_signal():
    columns = {f"cart.latency_p{rank}": np.where(FAULTY, rank / 10, 1) * NOISE for rank in (50, 90)}
    assert [text.split()[0] for text in texts(columns)] == ["cart.latency_p90"]


def test_a_pod_that_is_replaced_is_no_signal():
    pods = {
        "cart-7d9f8b6c5-x2k4p.cpu": np.where(FAULTY, np.nan, NOISE),
        "cart-5c66d57d58-6mp2b.cpu": np.where(FAULTY, NOISE, np.nan),
    }
    assert texts(pods) == []


@pytest.mark.parametrize("late", [0, 2, 10, 30, 45, None])
@pytest.mark.parametrize("after", [5 * NOISE, NOISE + (SINCE + 1) / 4, np.nan])
def test_the_onset_is_found_however_late_the_alert(late, after):
    columns = {**quiet(1), "cart.latency": np.where(FAULTY, after, NOISE)}
    alert = None if late is None else ONSET + late * STEP
    assert abs(onset_in(Window(series_of(columns)), alert) - ONSET) <= 2 * STEP


@pytest.mark.parametrize("late", [0, 10, None])
@pytest.mark.parametrize("kind", ["logs", "traces"])
def test_the_onset_is_found_in_logs_or_traces_alone(kind, late):
    random = np.random.default_rng(0)
    times = random.integers(TIMES[0], TIMES[-1], 6000)
    is_bad = (times >= ONSET) & (random.random(len(times)) < 0.5)
    names = ["cart"] * len(times)
    tables = {
        "logs": {"time": times, "source": names, "level": np.where(is_bad, "error", "info")},
        "traces": {
            "time": times,
            "service": names,
            "error": np.zeros(len(times), bool),
            "duration_us": np.where(is_bad, 90_000, 2000) * random.lognormal(0, 0.3, len(times)),
        },
    }
    window = Window(**{kind: pa.table(tables[kind])})
    assert abs(onset_in(window, None if late is None else ONSET + late * STEP) - ONSET) <= STEP


@pytest.mark.parametrize("alert", [ONSET, None])
@pytest.mark.parametrize("unit", [1, 1 / 15])
def test_rare_background_errors_are_no_signal_but_a_burst_among_them_is(alert, unit):
    for seed in range(10):
        random = np.random.default_rng(seed)
        columns = {f"s{n}.errors": unit * random.poisson(0.03, len(SINCE)) for n in range(11)}
        series = series_of(columns)
        assert found_in_series(series, onset_in(Window(series), alert)).signals == []
        columns["s3.errors"] += unit * 40 * np.isin(SINCE, [2, 3, 4])
        assert [text.split()[0] for text in texts(columns)] == ["s3.errors"]


def test_outliers_that_other_components_had_before_are_no_signal_but_a_lasting_rise_is():
    columns = {f"s{n}.latency": np.where(n == SINCE % 20, 300, NOISE) for n in range(8)}
    columns["cart.latency"] = np.where(np.isin(SINCE, [4, 9]), 300, NOISE)
    columns["db.latency"] = np.where(FAULTY, 5, 1) * NOISE
    assert [text.split()[0] for text in texts(columns)] == ["db.latency"]


FAST = np.arange(-4000, 2000)
FAST_NOISE = np.random.default_rng(1).normal(size=len(FAST))


@pytest.mark.parametrize("late_us", [0, 5 * 10**6, None])
@pytest.mark.parametrize(
    ("values", "verb"),
    [
        (np.sin(FAST * 0.8) * np.where(FAST < 0, 1, 4), "swings"),
        (np.sin(FAST * 0.03) * np.where(FAST < 0, 1, 4), "swings"),
        (FAST_NOISE * np.where(FAST < 0, 1, 3), "swings"),
        (FAST_NOISE + np.where(FAST < 0, 5, 7), "rose"),
    ],
)
def test_many_samples_show_a_change_that_no_one_sample_does(values, verb, late_us):
    series = Series(["spindle.vibration"], ONSET + FAST * 10**4, values[None])
    onset = onset_in(Window(series), None if late_us is None else ONSET + late_us)
    assert abs(onset - ONSET) <= 2 * 10**6
    (signal,) = found_in_series(series, onset).signals
    assert signal.text.split()[1] == verb
    assert f" {signal.time:%H:%M:%S}, " in signal.text


def test_many_samples_of_slow_or_heavy_tailed_noise_show_nothing():
    noise = np.random.default_rng(0).normal(size=(10, len(FAST)))
    smooth = [np.convolve(row, np.ones(200), "same") for row in noise]
    values = np.concatenate([noise, smooth, noise.cumsum(axis=1), np.exp(noise / 2)])
    series = Series([f"x{row}" for row in range(len(values))], ONSET + FAST * 10**4, values)
    assert onset_in(Window(series), ONSET) == ONSET
    assert found_in_series(series, ONSET).signals == []


@pytest.mark.parametrize(
    ("names", "known", "renamed"),
    [
        ("cart_latency-90 cart:cpu cart-mem", "cart", "cart.latency-90 cart.cpu cart.mem"),
        ("cart.cpu.usage cart_db_cpu", "cart cart_db", "cart.cpu_usage cart_db.cpu"),
        ("cart-7d9f8b6c5-x2k4p_cpu", "cartservice", "cartservice.cpu"),
        ("cart-db_cpu cart_db.cpu db.eu.cpu web.cpu.usage", "cart db db.eu", None),
        ("a_cpu a_mem a-db_cpu a-db_mem b_cpu", "", "a.cpu a.mem a-db.cpu a-db.mem b.cpu"),
        ("xmeas_1 xmeas_2 xmv_1 xmv_2 spindle_temp axis_current oil_temp", "", None),
        ("force_x force_y speed_x speed_y cpu_min cpu_max mem_min mem_max", "", None),
    ],
)
def test_a_name_is_split_at_its_component(names, known, renamed):
    series = series_of(dict.fromkeys(names.split(), NOISE))
    assert with_components(series, known.split()).names == (renamed or names).split()


def test_the_topology_reaches_columns_that_have_no_dot():
    slow = NOISE + FAULTY
    series = pa.table({"time": TIMES, "web_latency": slow, "cart_latency": slow})
    with Memory(background=False) as memory:
        found = memory.diagnose("slow", series=series, time=ONSET_TIME, topology=[("web", "cart")])
    assert found.suspects[0].component == "cart"


def test_a_counter_that_was_flat_is_read_as_a_rate():
    assert texts({"db.deadlocks": 7 + np.cumsum(30 * FAULTY)}) == [
        "db.deadlocks rose at 08:22, from 0/s to 0.5/s"
    ]


def test_one_latency_gives_one_signal_however_its_percentiles_are_named_and_moved():
    names = ["latency", "latency-90", "latency_p99", "latency_mean"]
    columns = {f"cart.{name}": np.where(FAULTY, 2, 1) * NOISE for name in names}
    columns["cart.latency_p50"] = np.where(np.isin(SINCE, [3, 4]), 90, NOISE)
    assert len(texts(columns)) == 1


def test_an_idle_component_that_wakes_shows_only_its_traffic():
    columns = {f"job.{name}": FAULTY * NOISE for name in ("availability", "latency", "requests")}
    assert [text.split()[0] for text in texts(columns)] == ["job.requests"]


def test_conditions_tell_normal_from_unknown_and_hold_no_level():
    def conditions(level):
        columns = {"a.cpu": np.full(len(SINCE), level), "b.cpu": np.full(len(SINCE), np.nan)}
        return found_in_series(series_of(columns), ONSET).conditions

    assert conditions(0.1) == conditions(70)
    assert conditions(0.1)["a.cpu change"] == 0
    assert "b.cpu change" not in conditions(0.1)


def test_thousands_of_series_keep_within_the_bound_and_keep_their_change():
    columns = {**quiet(0, copies=230), "s7.errors": np.where(FAULTY, 30, 0)}
    conditions = found_in_series(series_of(columns), ONSET).conditions
    assert len(conditions) <= MOST_NUMBERS + 3
    assert conditions["s7 change"] == 30
    assert conditions["s8 change"] == 0


@pytest.mark.parametrize("seed", range(40))
def test_any_odd_window_gives_finite_findings(seed):
    random = np.random.default_rng(seed)
    count = int(random.choice([1, 2, 3, 6, 12, 40]))
    values = random.choice([0, 0, 1, -1, 1e-300, 1e50, np.nan], (30, count))
    values[:10].sort(axis=1)
    names = [f"c{row % 4}.{('errors', 'cpu', 'x_total')[row % 3]}{{n={row}}}" for row in range(30)]
    series = Series(names, TIMES[:count], values)
    alert = int(TIMES[random.integers(count + 2)])
    with np.errstate(all="raise", under="ignore"):
        onset = onset_in(Window(series), alert if seed % 3 else None)
        found = found_in_series(series, onset)
    assert onset <= alert or not seed % 3
    numbers = [value for traits in found.traits.values() for value in traits.values()]
    assert np.isfinite(numbers + [signal.strength for signal in found.signals]).all()


def test_faults_that_differ_only_in_their_error_rate_are_told_apart(tmp_path):
    rates = {"bad canary": 0.05, "database down": 0.4}

    def table(seed, rate):
        noise = np.random.default_rng(seed).normal(1, 0.1, len(SINCE))
        columns = {**quiet(seed, copies=4), "cart.latency": np.where(FAULTY, 4, 1) * noise}
        if rate:
            columns["cart.error_rate"] = np.where(FAULTY, rate * noise, 0)
        return {"series": pa.table({"time": TIMES, **columns}), "time": ONSET_TIME}

    with Memory(tmp_path, background=False) as memory:
        for seed, cause in enumerate(list(rates) * 5):
            memory.start("cart is slow", **table(seed, rates[cause])).resolve(cause)
        for seed, cause in enumerate(list(rates) * 4, 100):
            best = memory.diagnose("cart is slow", **table(seed, rates[cause])).causes[0]
            assert (best.cause, best.probability > 0.7) == (cause, True)
        checks = memory.diagnose("cart is slow", **table(200, None)).next_checks
        assert checks[0].condition == "cart.error_rate change"
