"""Files as people save them give the same result as clean ones, or a message that names the cause."""

import pytest

from throttle_guard.files import MAX_TOML_BYTES, load_config
from throttle_guard.inputs import InputError
from throttle_guard_sim.scenario import load_scenario
from throttle_guard_sim.traces import MAX_TRACE_BYTES, read_trace

CONFIG = """default_profile = "checkout"
[profiles.checkout]
extends = "reversible"
remedies = ["prewarm"]
"""
SCENARIO = """minutes = 10
[[tables]]
name = "orders"
mode = "on-demand"
[tables.write]
maximum = 500
"""
INDEX = '[[tables.indexes]]\nname = "by-day"\n'
SCHEDULED = SCENARIO.replace("on-demand", "provisioned").replace(
    "maximum = 500", "auto_scaling = { min = 1, max = 9, scheduled = [{ ACTION }] }"
)
PEAK = """[[peaks]]
table = "orders"
date = 2027-12-31
time = 23:00:00
timezone = "UTC"
minutes = 120
writes = 9000
"""
TRACE = "minute,requests\n0,600\n2,12000.6\n"
CHANGE = '[[changes]]\nminute = 1\ntable = "orders"\nsetting = "write.maximum"\nto = 9\n'
HABITS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n  \n"),
    "no last newline": str.rstrip,
    "upper case": lambda text: text.upper().replace("ORDERS", "orders"),
    "title": lambda text: "# Requests by minute,\u2028café\n" + text,
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize(("read", "clean"), [(load_config, CONFIG), (load_scenario, SCENARIO), (read_trace, TRACE)])
def test_the_way_a_file_is_saved_changes_nothing(saved, read, clean, habit):
    assert read(saved(HABITS[habit](clean))) == read(saved(clean))


@pytest.mark.parametrize(
    "text",
    [
        TRACE,
        "minute;requests\n0;600\n2;12000,6\n",
        "minute;requests\n0;600\n2;12.000,6\n",
        "minute\trequests\n0\t600\n2\t12\xa0000,6\n",
        'minute,requests\n0,600\n2, "12,000.6"\n',
        'Load test,,\n,,\n"Requests", "Note", "Minute"\n6e2,calm,0\n,,\n12000.60,"a, b",2.0,\n',
    ],
)
def test_a_rows_requests_are_spread_until_the_next(saved, text):
    minutes, rates = zip(*read_trace(saved(text)), strict=True)
    assert (minutes, rates) == ((0, 2, 2, 4), pytest.approx((5, 5, 100.005, 100.005)))


@pytest.mark.parametrize(("other", "requests"), [("1,200,000", 1200), ("0,5", 1.2)])
def test_one_cell_settles_the_decimal_mark_of_the_others(saved, other, requests):
    assert read_trace(saved(f"minute;requests\n0;1,200\n1;{other}"))[0] == (0, requests / 60)


def test_a_trace_is_found_beside_its_scenario_and_scaled_to_its_mean(saved):
    saved("minute,requests\n0,10\n1,30\n", "load.csv")
    curve = load_scenario(saved(SCENARIO + 'trace = "load.csv"\nmean = 1000')).tables[0].write.curve
    assert [curve.at(minute) for minute in (0.5, 1.5, 9)] == pytest.approx([500, 1500, 1500])


TRACE_FAULTS = {
    "no header": "",
    "once each": "minute,requests,requests\n0,1,2\n1,1,2",
    "at least two rows": "minute,requests\n0,1",
    "line 2: requests '1.200' could be thousands or a fraction": "minute;requests\n0;1.200\n1;5",
    "line 2: requests '1,200' could be thousands or a fraction": 'minute,requests\n0,"1,200"\n1,5',
    "line 4: more cells than the header": TRACE + "4,1,200",
    "line 4: requests 'NaN' is not a number": TRACE + "4,NaN",
    "line 4: requests '-1' is not a number": TRACE + "4,-1",
    "line 4: requests '' is not a number": TRACE + "4",
    "line 4: requests '1,5' is not a number": TRACE + '4,"1,5"',
    "line 4: minute '5' follows 2": TRACE + "5,1",
    "line 3: minute '0' follows 0": "minute,requests\n0,1\n0,1",
    "count minutes from 0": "minute,requests\n29000000,1\n29000001,1",
    "save it as UTF-8": TRACE.encode("utf-16"),
    "larger than the limit of 5,000,000 bytes": TRACE.ljust(MAX_TRACE_BYTES + 1),
}
CONFIG_FAULTS = {
    'unknown key "daily_budget"; did you mean "daily_budget_usd"?': "daily_budget = 5",
    'there is no profile "reversable"; did you mean "reversible"?': 'default_profile = "reversable"',
    "daily_budget_usd: give a number without quotes, not '5'": 'daily_budget_usd = "5"',
    "daily_budget_usd: Input should be a finite number": "daily_budget_usd = inf",
    "notify.email: give a list": 'notify.email = "oncall@example.com"',
    "given twice, in different letter case": "daily_budget_usd = 1\nDaily_Budget_USD = 2",
    r"(at line 2, column 19): 'daily_budget_usd =\xa05'": "\ndaily_budget_usd =\xa05",
    "peaks[0].date: Input should be less than or equal to 2999-12-31": PEAK.replace("2027", "9999"),
    "peaks[0].writes: Input should be less than or equal to 1000000000": PEAK.replace("9000", "1" + "0" * 400),
    "not valid TOML": "tables = " + "[" * 5000,
    "larger than the limit of 1,000,000 bytes": "#" * (MAX_TOML_BYTES + 1),
}
SCENARIO_FAULTS = {
    "minutes: this key is missing": "",
    "tables: give a list, as [1, 2] or under [[double brackets]]": SCENARIO.replace("[[tables]]", "[tables]"),
    'tables[0].write: unknown key "trafic"; did you mean "traffic"?': SCENARIO + "trafic = []",
    'mode is "provisioned" has no "maximum"': SCENARIO.replace("on-demand", "provisioned"),
    "minute 2 follows 5": SCENARIO + "traffic = [[5, 1], [2, 1]]",
    '"mean" scales a trace, and there is none': SCENARIO + "mean = 5",
    "write.batch_size: Input should be less than or equal to 25": SCENARIO + "batch_size = 26",
    "write.batch_size: Input should be greater than or equal to 1": SCENARIO + "batch_size = 0",
    '"batch_size" belongs to the table\'s own "write"': SCENARIO + INDEX + "write.batch_size = 25",
    '"share" belongs to an index\'s "write"': SCENARIO + "share = 0.5",
    "write.share: Input should be greater than or equal to 0": SCENARIO + INDEX + "write.share = -1",
    'scheduled[0]: give "min", "max" or both': SCHEDULED.replace("ACTION", "minute = 1"),
    "scheduled[0]: min (8) is above max (2)": SCHEDULED.replace("ACTION", "minute = 1, min = 8, max = 2"),
    "scheduled[0].minute: this key is missing": SCHEDULED.replace("ACTION", "min = 8"),
    "aws.query_lag_seconds: Input should be greater than or equal to 0": SCENARIO + "[aws]\nquery_lag_seconds = -1",
    "aws.partial_minutes: Input should be a valid boolean": SCENARIO + '[aws]\npartial_minutes = "some"',
    'more than one table named "orders"': SCENARIO + '[[tables]]\nname = "orders"\nmode = "on-demand"',
    'no table "order"; did you mean "orders"?': SCENARIO + CHANGE.replace("orders", "order"),
    'did you mean "write.maximum"?': SCENARIO + CHANGE.replace("maximum", "maximun"),
    "is the name of the guard's own table": SCENARIO.replace("orders", "throttle-guard-ledger"),
    "minutes: Input should be less than or equal to 44640": SCENARIO.replace("10", "44641"),
    "tables[0].count: Input should be less than or equal to 5000": SCENARIO.replace("name", "count = 5001\nname"),
    "past the limit of 1,000,000": SCENARIO.replace("10", "1001").replace("name", "count = 1000\nname"),
}
FAULTS = {read_trace: TRACE_FAULTS, load_config: CONFIG_FAULTS, load_scenario: SCENARIO_FAULTS}


@pytest.mark.parametrize(("read", "words"), [(read, words) for read in FAULTS for words in FAULTS[read]])
def test_a_fault_is_named_with_its_file(saved, read, words):
    path = saved(FAULTS[read][words])
    with pytest.raises(InputError) as raised:
        read(path)
    assert str(raised.value).startswith(f"{path}: ")
    assert words in str(raised.value)


def test_a_very_long_chain_of_profiles_is_followed(saved):
    chain = [f'[profiles.p{number}]\nextends = "p{number + 1}"' for number in range(1500)]
    config = load_config(
        saved("\n".join(['default_profile = "p0"', *chain, '[profiles.p1500]\nextends = "reversible"']))
    )

    assert config.profile_for("orders", None)[0].remedies == {"raise-maximum", "raise-capacity"}


def test_a_missing_trace_is_named(saved):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        load_scenario(saved(SCENARIO + 'trace = "gone.csv"'))
