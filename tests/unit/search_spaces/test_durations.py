import pytest

from search_spaces.loading import load_study
from search_spaces.schema import format_duration, parse_duration
from trainables.errors import InputError


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("90s", 90), ("15m", 900), ("2h", 7200), ("1h30m", 5400), ("1.5 H", 5400), (" 10 minutes ", 600)],
)
def test_a_time_is_read_as_people_type_it(typed, seconds):
    assert load_study("demo", {"time": typed}).seconds == seconds


@pytest.mark.parametrize("typed", [15, "15", "soon", "-5m", "1:30", "5 parsecs", "", "0s", "1,5h"])
def test_anything_else_is_refused_with_examples(typed):
    with pytest.raises(InputError, match=r"time: a time is .* such as 90s, 15m or 2h"):
        load_study("demo", {"time": typed})


@pytest.mark.parametrize(("seconds", "shown"), [(61, "70s"), (180, "180s"), (181, "4m")])
def test_an_advised_time_is_rounded_up(seconds, shown):
    assert format_duration(seconds) == shown
    assert parse_duration(shown) >= seconds
