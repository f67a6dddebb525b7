"""Runs the `aws` commands of a notice against a simulation, as a person would."""

import json
import shlex

from botocore import xform_name

BUSY_SECONDS = 5
ABOUT_A_TABLE = ("aws dynamodb ", "aws application-autoscaling ")


def replay(simulation, commands):
    """Each is run once no replica is busy. Those that cannot change a table are passed over."""
    for _, service, operation, *words in (shlex.split(each) for each in commands if each.startswith(ABOUT_A_TABLE)):
        if operation == "wait":
            continue
        options = dict(_options(words))
        client = simulation.region.wire.session().client(service, region_name=options.pop("region"))
        method = operation.replace("-", "_")
        members = client.meta.service_model.operation_model(
            client.meta.method_to_api_mapping[method]
        ).input_shape.members
        names = {xform_name(name, "-"): name for name in members}
        request = {
            names[option]: text if members[names[option]].type_name == "string" else json.loads(text)
            for option, text in options.items()
        }
        _wait_until_idle(simulation)
        getattr(client, method)(**request)
    _wait_until_idle(simulation)


def _options(words):
    words = iter(words)
    for word in words:
        option, is_joined, text = word.removeprefix("--").partition("=")
        yield option, text if is_joined else next(words)


def _wait_until_idle(simulation):
    simulation.sleep(1)  # DynamoDB takes one UpdateTable a second
    regions = simulation.regions.values()
    while any(table.is_updating or table.creating for region in regions for table in region.account.tables.values()):
        simulation.sleep(BUSY_SECONDS)
