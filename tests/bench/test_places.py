"""The real command line, real sessions and TLS, against the benchmark's stand-in."""

import json

import pytest
from botocore.httpsession import get_cert_path

from bench import places

TWO_BY_TWO = ("--profile", "team-0,team-1", "--region", "us-east-1,eu-west-1")


@pytest.fixture(scope="module")
def aws():
    with places.stand_in(tables=3, incidents=1) as stand_in:
        yield stand_in


def test_a_profile_signs_in_once_for_all_its_regions(aws):
    aws.calls.clear()
    found = json.loads(aws.run("scan", "--json", *TWO_BY_TWO).stdout)

    assert {(each["account"], each["region"]) for each in found["places"]} == {
        (account, region) for account in ("100000000000", "100000000001") for region in ("us-east-1", "eu-west-1")
    }
    assert (found["totals"]["tables"], aws.calls.count("AssumeRole")) == (12, 2)


def test_mfa_codes_are_asked_for_in_turn_and_one_that_is_missing_stops_no_other(aws):
    with (aws.folder / "config").open("a") as config:
        for name in ("mfa-1", "mfa-2"):
            config.write(places.role_profile(name, "333333333333") + f"mfa_serial = device-of-{name}\n")
    # With no terminal of its own, getpass reads standard input.
    result = aws.run(
        "pause", "--yes", "--json", "--profile", "mfa-1,mfa-2", *TWO_BY_TWO, input="123456\n", start_new_session=True
    )
    found = json.loads(result.stdout)

    assert [result.stderr.count(f"Enter MFA code for device-of-{name}") for name in ("mfa-1", "mfa-2")] == [1, 1]
    assert (result.returncode, found["totals"]) == (6, {"paused": 6})
    assert {(each["profile"], each["error"][:11]) for each in found["failures"]} == {("mfa-2", "No MFA code")}


def test_a_profile_does_not_trust_the_authorities_of_another(aws):
    with (aws.folder / "config").open("a") as config:
        # With MFA it signs in first and alone, so it has connected before the other profile does.
        config.write(places.role_profile("trusting", "444444444444") + "mfa_serial = device-of-trusting\n")
        config.write(places.role_profile("wary", "555555555555", get_cert_path(True)))
    command = ["status", "--json", "--profile", "trusting,wary", "--region", "us-east-1"]
    found = json.loads(aws.run(*command, input="123456\n", start_new_session=True).stdout)

    assert [each["profile"] for each in found["places"]] == ["trusting"]
    assert "certificate verify failed" in found["failures"][0]["error"]
