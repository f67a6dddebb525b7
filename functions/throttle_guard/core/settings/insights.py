"""Contributor Insights, which names the keys that are throttled most.

https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/contributorinsights_HowItWorks.html
"""

from throttle_guard.core.model.table import Setting, SettingKind, Table, Value
from throttle_guard.core.settings.rules import Api, SettingRules


class ContributorInsights(SettingRules):
    kind = SettingKind.INSIGHTS
    label = "Contributor Insights mode"
    api = Api.UPDATE_CONTRIBUTOR_INSIGHTS
    is_free = True

    def read(self, table: Table, setting: Setting) -> Value:
        """None if it was not read."""
        return table.insights.get(setting.index)
