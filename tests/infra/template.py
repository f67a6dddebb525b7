"""Reads a synthesized template the way CloudFormation, IAM and EventBridge would."""

import re
from fnmatch import fnmatchcase

ACCOUNT = "123456789012"
REGION = "us-east-1"
PSEUDO = {"AWS::Partition": "aws", "AWS::URLSuffix": "amazonaws.com", "AWS::NoValue": None}
POLLING_ACTIONS = ("sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes")


class Template:
    """A template whose references are resolved. Resources are known by their logical IDs."""

    def __init__(self, document, account=ACCOUNT, region=REGION, parameters=None):
        self.document = document
        defaults = {name: each["Default"] for name, each in document.get("Parameters", {}).items() if "Default" in each}
        self._parameters = defaults | (parameters or {})
        self._account, self._region = account, region
        self.resources = self._resolve(document["Resources"])
        self.outputs = {name: output["Value"] for name, output in self._resolve(document.get("Outputs", {})).items()}

    def of_type(self, kind):
        return {id: each.get("Properties", {}) for id, each in self.resources.items() if each["Type"].endswith(kind)}

    def find(self, kind, **properties):
        (found,) = [id for id, each in self.of_type(kind).items() if properties.items() <= each.items()]
        return found

    def properties(self, id):
        return self.resources[id]["Properties"]

    def function(self, handler):
        return self.find("Lambda::Function", Handler=f"throttle_guard.handlers.{handler}.handler")

    def arn(self, id):
        _, service, kind = self.document["Resources"][id]["Type"].lower().split("::")
        name = self.document["Resources"][id].get("Properties", {}).get("TableName", id)
        resource = id if service in ("sns", "sqs") else f"{kind}/{name}"
        return f"arn:aws:{service}:{self._region}:{self._account}:{resource}"

    def id_of(self, arn):
        return arn.replace("/", ":").rpartition(":")[2]

    def statements(self, role):
        """Every statement that applies to a role, with its actions and resources as lists."""
        attached = self.of_type("IAM::Role").get(role, {}).get("ManagedPolicyArns", [])
        policies = [self.properties(self.id_of(arn)) for arn in attached]
        policies += [each for each in self.of_type("Policy").values() if role in each.get("Roles", [])]
        return [
            statement | {"Action": as_list(statement["Action"]), "Resource": as_list(statement["Resource"])}
            for policy in policies
            for statement in policy["PolicyDocument"]["Statement"]
        ]

    def role_of(self, handler):
        return self.id_of(self.properties(self.function(handler))["Role"])

    def allows(self, role, action, arn, context=None):
        """`context` holds the request's condition keys, such as aws:ResourceTag/name."""
        return allowed_by(self.statements(role), action, arn, context)

    def needs(self, id):
        """Everything that CloudFormation creates before this resource, and deletes after it."""
        resource = self.document["Resources"][id]
        direct = {*resource.get("DependsOn", []), *_references(resource)} & self.resources.keys()
        return direct.union(*map(self.needs, direct))

    def targets(self, event, bus="default"):
        """The functions that an event on a bus is delivered to, directly or through a queue."""
        return [function for function, _ in self.deliveries(event, bus)]

    def deliveries(self, event, bus):
        """Each of those functions, with the size of its batches if there is a queue."""
        return [
            delivery
            for id, rule in self.of_type("Events::Rule").items()
            if rule.get("EventBusName", "default") == bus and matches(rule.get("EventPattern", {"never": []}), event)
            for delivery in [*((function, None) for function in self.invoked_by(id)), *self._queued_by(id)]
        ]

    def _queued_by(self, rule):
        permitted = [
            statement["Resource"]
            for policy in self.of_type("SQS::QueuePolicy").values()
            for statement in policy["PolicyDocument"]["Statement"]
            if statement["Principal"] == {"Service": "events.amazonaws.com"}
            and "sqs:SendMessage" in statement["Action"]
            and statement["Condition"] == {"ArnEquals": {"aws:SourceArn": self.arn(rule)}}
        ]
        queues = [target["Arn"] for target in self.properties(rule)["Targets"] if target["Arn"] in permitted]
        for mapping in self.of_type("Lambda::EventSourceMapping").values():
            function, queue = mapping["FunctionName"], mapping["EventSourceArn"]
            role = self.id_of(self.properties(function)["Role"])
            if queue in queues and all(self.allows(role, action, queue) for action in POLLING_ACTIONS):
                yield function, mapping["BatchSize"]

    def invoked_by(self, rule):
        permitted = [
            each["FunctionName"]
            for each in self.of_type("Lambda::Permission").values()
            if (each["Principal"], each["SourceArn"]) == ("events.amazonaws.com", self.arn(rule))
        ]
        targets = self.properties(rule)["Targets"] if self.properties(rule)["State"] == "ENABLED" else []
        return [self.id_of(target["Arn"]) for target in targets if target["Arn"] in permitted]

    def _resolve(self, value):
        match value:
            case {"Ref": name}:
                return self._ref(name)
            case {"Fn::GetAtt": [id, "Arn"]}:
                return self.arn(id)
            case {"Fn::GetAtt": [id, _]}:
                return id
            case {"Fn::ImportValue": name}:
                return name
            case {"Fn::If": [condition, then, otherwise]}:
                left, right = self._resolve(self.document["Conditions"][condition]["Fn::Equals"])
                return self._resolve(then if left == right else otherwise)
            case {"Fn::Sub": str(text)}:
                return re.sub(r"\$\{(.+?)\}", lambda found: self._ref(found[1]), text)
            case {"Fn::Join": [separator, parts]}:
                return separator.join(self._resolve(parts))
            case dict():
                return {key: self._resolve(each) for key, each in value.items()}
            case list():
                return [self._resolve(each) for each in value]
        return value

    def _ref(self, name):
        if name in self._parameters:
            return self._parameters[name]
        if name.startswith("AWS::"):
            return {"AWS::AccountId": self._account, "AWS::Region": self._region, **PSEUDO}[name]
        resource = self.document["Resources"][name]
        if resource["Type"] in ("AWS::SNS::Topic", "AWS::IAM::ManagedPolicy"):
            return self.arn(name)
        properties = resource.get("Properties", {})
        return self._resolve(properties.get("Name") or properties.get("DashboardName") or name)


def allowed_by(statements, action, arn, context=None):
    effects = {
        statement["Effect"]
        for statement in statements
        if action in statement["Action"]
        and any(fnmatchcase(arn, pattern) for pattern in statement["Resource"])
        and _is_met(statement.get("Condition", {}), context or {})
    }
    return effects == {"Allow"}


def as_list(value):
    return value if isinstance(value, list) else [value]


def _references(value):
    match value:
        case {"Ref": id} | {"Fn::GetAtt": [id, _]}:
            yield id
        case dict() | list():
            for each in value.values() if isinstance(value, dict) else value:
                yield from _references(each)


def _is_met(condition, context):
    tests = {
        "Null": lambda key, absent: (key not in context) == (absent == "true"),
        "StringEquals": lambda key, value: context.get(key) == value,
        "StringLike": lambda key, pattern: fnmatchcase(context.get(key, ""), pattern),
        "ForAllValues:StringEquals": lambda key, values: all(each in values for each in context.get(key, [])),
        "ForAnyValue:StringEquals": lambda key, values: any(each in values for each in context.get(key, [])),
    }
    return all(tests[operator](*pair) for operator, pairs in condition.items() for pair in pairs.items())


def matches(pattern, value):
    """EventBridge's matching, for the operators in use. moto's cannot look inside a list of objects."""
    if isinstance(value, list):
        return any(matches(pattern, each) for each in value)
    match pattern:
        case list():
            return any(matches(each, value) for each in pattern)
        case {"anything-but": unwanted}:
            return not matches(unwanted, value)
        case {"prefix": prefix}:
            return value.startswith(prefix)
        case {"suffix": suffix}:
            return value.endswith(suffix)
        case dict():
            return isinstance(value, dict) and all(
                key in value and matches(pattern[key], value[key]) for key in pattern
            )
    return pattern == value
