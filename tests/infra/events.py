"""Events in the shapes that CloudWatch sends to EventBridge."""

from tests.infra.template import ACCOUNT, REGION


def event(source, detail_type, detail, **envelope):
    return {
        "version": "0",
        "id": "def15cc6-5473-5115-abc7-888a310cb1da",
        "source": source,
        "detail-type": detail_type,
        "account": ACCOUNT,
        "region": REGION,
        "time": "2027-01-04T09:17:41Z",
        "resources": [],
        "detail": detail,
    } | envelope


def alarm_event(name, configuration, state="ALARM", **envelope):
    detail = {"alarmName": name, "state": {"value": state}, "configuration": configuration}
    return event("aws.cloudwatch", "CloudWatch Alarm State Change", detail, **envelope)


def contributor_event(name, attributes, state="ALARM", **envelope):
    detail = {
        "alarmName": name,
        "alarmContributor": {"id": "3fa41c09be7d5a12", "attributes": attributes},
        "state": {"value": state},
    }
    return event("aws.cloudwatch", "CloudWatch Alarm Contributor State Change", detail, **envelope)


def on_metrics(*names, namespace="AWS/DynamoDB", table="orders"):
    """An alarm's configuration: a single metric, or the sum of several."""
    metrics = [
        {
            "id": f"m{number}",
            "metricStat": {
                "metric": {"namespace": namespace, "name": name, "dimensions": {"TableName": table}},
                "period": 60,
                "stat": "Sum",
            },
        }
        for number, name in enumerate(names)
    ]
    return {"metrics": [{"id": "total", "expression": "SUM(METRICS())"}, *metrics] if names[1:] else metrics}
