"""Reads the metrics of the table `orders` through real boto3 calls."""

from datetime import UTC, datetime, timedelta

START = datetime(2027, 1, 4, tzinfo=UTC)
HOUR = {"StartTime": START, "EndTime": START + timedelta(hours=1), "ScanBy": "TimestampAscending"}
GROUPED = (
    'SELECT SUM(WriteThrottleEvents) FROM SCHEMA("AWS/DynamoDB", TableName) GROUP BY TableName ORDER BY SUM() DESC'
)


def query(name, stat="Sum", period=60, id="only", **dimensions):
    listed = [{"Name": key, "Value": value} for key, value in ({"TableName": "orders"} | dimensions).items()]
    metric = {"Namespace": "AWS/DynamoDB", "MetricName": name, "Dimensions": listed}
    return {"Id": id, "MetricStat": {"Metric": metric, "Period": period, "Stat": stat}}


def cloudwatch(simulation, region=None):
    return simulation.region.wire.session().client("cloudwatch", region_name=region)


def by_minute(simulation, *asked, region=None, **dimensions):
    queries = [query(*asked, **dimensions)]
    [result] = cloudwatch(simulation, region).get_metric_data(MetricDataQueries=queries, **HOUR)["MetricDataResults"]
    return {(at - START).seconds // 60: value for at, value in zip(result["Timestamps"], result["Values"], strict=True)}
