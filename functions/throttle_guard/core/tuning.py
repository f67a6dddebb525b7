"""The guard's judgement calls, each with its reason. Facts about AWS live beside the code that needs them.

A name ends in its unit. A SHARE is a fraction of one, and a FACTOR or a HEADROOM multiplies a rate.
"""

from throttle_guard.core.durations import DAY, HOUR, MINUTE

# Reading the metrics

USAGE_WINDOW_SECONDS = 3 * HOUR  # long enough to see an hourly job twice
FRESH_MINUTES = 3  # older throttling is history, and asks for no remedy
PATTERN_MINUTES = 10  # enough to tell bursts from the edges of a surge
ARRIVAL_SECONDS = 45  # recordings show all of a minute's series well within this time of its end
SHARE_NOISE_SHARE = 0.1  # a smaller change in an index's share of the writes does not move the price of a raise
LIMIT_HISTORY_SECONDS = 20 * MINUTE  # a throttled minute is diagnosed well within this time
WATCHED_SECONDS = 3 * MINUTE  # with visits closer than this, the guard knows when a limit changed


# Diagnosis

BLIP_MINUTES = 3  # throttling in this many minutes is an incident, however slight
BLIP_THROTTLES_PER_MINUTE = 60  # a minute with fewer is slight, since the SDK's retries absorb them
BLIP_SHARE = 0.01  # a minute that loses less of its demand is slight too
SATURATED_SHARE = 0.9  # use this near a limit has reached it; metrics are averages
BURST_SHARE = 0.7  # a minute that throttles with use below this share of the limit was uneven
BURST_PROOF_MINUTES = 3  # this many uneven minutes prove bursts; the first and last of any surge are uneven too
COLD_SHARE = 0.8  # key-range throttling below this share of warm throughput is one partition's
ECHO_FACTOR = 1.1  # a table's write throttles that are this close to its indexes' may be the same ones, counted twice
# A raise that splits partitions takes this long. Until then, throttles and the account's total may be the old limit's.
SETTLING_SECONDS = 6 * MINUTE
RECENT_CUT_SECONDS = 30 * MINUTE  # a limit that was lowered this soon before the throttling is worth a mention
NO_ROOM_SHARE = 0.1  # room in the account for less than this share of a side's capacity is no room


# Incidents

CLOSE_SECONDS = 15 * MINUTE  # an incident closes after this long without throttling
RELAPSE_SECONDS = 20 * MINUTE  # throttling this soon after a restore is the restore's doing
LONGEST_JOINED_GAP_SECONDS = 2 * HOUR  # the runs of a job that are closer than this are one incident, and one need


# Surges

DISTINCT_SURGE_SECONDS = 10 * MINUTE  # surges, or outages, that are closer than this are one
LONGEST_RECURRENCE_SECONDS = DAY + 2 * HOUR  # so that a nightly job counts as recurring, even when it is late
OVERDUE_FACTOR = 1.25  # a recurring surge that is this much later than usual is not coming
SCALING_DELAY_SECONDS = 3 * MINUTE  # until auto scaling learns of a minute's use; the guard is about as late


# Routines

LEARNING_SECONDS = 15 * DAY  # as long as CloudWatch keeps single minutes, and enough to see a weekly job twice
JITTER_SHARE = 0.15  # of its period, by which a run may be early or late
LONGEST_JITTER_SECONDS = 30 * MINUTE
COINCIDENCE_SHARE = 0.05  # surges are a routine if chance would line them up less often than this
ROUTINE_RUNS = 8  # a routine is worked out from its latest runs, so that it follows a job that changes
MOST_MISSED_RUNS = 2  # and one more of a daily job, so that one that rests at weekends is still expected on Monday
ROUTINE_LEAD_SECONDS = 4 * MINUTE  # for the timer to come round, and for a raise that needs no split


# Forecasts

REACTION_SECONDS = 2 * MINUTE  # a forecast looks this far ahead: to the next visit, and until its change lands
LAST_MOMENT_SECONDS = MINUTE  # a reported load gets its raise when burst credit would last no longer than this
NEAR_SHARE = 0.9  # use above this share of a maximum is near it; a higher maximum is free, so a false alarm is cheap
UNUSUAL_FACTOR = 1.5  # a climb buys capacity only if it is this much higher than any recent one that came to nothing
LONG_CLIMB_MINUTES = 4  # a rise that lasts this long is neither a step nor the retries of one
PREWARM_SECONDS = 8 * MINUTE  # a pre-warm takes about this long, so its forecast looks this far ahead
PREWARM_FROM_SHARE = 0.5  # of warm throughput; below it DynamoDB's own doubling keeps up, with no pre-warm


# Reports from the client hook

REPORT_SHARE = 0.05  # a reported excess below this share of the limit waits for the metrics
REPORT_SECONDS = 20  # a visit reads reports this old; senders report every ten seconds, so none is missed

# Known peaks

BUSY_HOUR_SHARE = 0.9  # a side's usual load, which a peak's factor multiplies, passes this share of a week's hours
PEAK_PREWARM_LEAD_SECONDS = HOUR  # a large pre-warm can take most of this
PEAK_RAISE_LEAD_SECONDS = 15 * MINUTE  # time for partitions to split, and for a second attempt


# Sizing

CAPACITY_HEADROOM = 1.5  # close to auto scaling's usual target of 70%
MAXIMUM_HEADROOM = 2.0  # a maximum costs nothing until it is used
FORECAST_HEADROOM = 1.25  # a forecast already allows for growth
PEAK_HEADROOM = 1.2  # the owner's own figure needs less than an estimate does
LEAST_HEADROOM = 1.1  # a limit that is closer than this to the demand would be the next to throttle
UNPROVEN_FACTOR = 3  # what cannot be undone is sized for at most this many times the proven demand
UNPROVEN_ROOM_SHARE = 0.25  # of the account's free room, which a raise may take beyond that; other tables may need it
LEAST_RAISE_FACTOR = 1.05  # a smaller raise is not worth a call
LEAST_STEP_FACTOR = 1.2  # a smaller step is not worth a decrease, nor putting off a split for
SPLIT_SLOWNESS_FACTOR = 4  # a split takes about this many times as long as a step that needs none
MOST_QUOTA_FACTOR = 4  # retries inflate demand, and an outlandish request only delays approval
IDLE_WRITES_SHARE = 0.1  # of the spare room, for writes in a switch made for reads; they cost five times as much


# Budgets

USEFUL_SECONDS = 30 * MINUTE  # a raise that cannot be paid for this long is not worth making
UNDO_SECONDS = 6 * MINUTE  # to send a restore, retry it once, and see it take effect
BUDGET_LOOKAHEAD_SECONDS = 5 * MINUTE  # a budget ends this far ahead, so that a missed timer run does not pass it
BUDGET_WARNING_SECONDS = 30 * MINUTE  # before a budget ends, so that a person has time to extend it
ACCOUNT_QUOTA_SHARE = 0.8  # the guard fills the account's quota this far; the rest is for deploys and auto scaling
SMALL_RAISE_SHARE = 0.05  # of what is free, which one table's raises may take even above that


# Choosing by price

USUAL_WAIT_SECONDS = 80 * MINUTE  # a raise that is kept this long meets an hourly job's next run, and most second waves
WAITING_BUDGET_SHARE = 0.5  # of a daily budget, for idle capacity; the rest is for the surges themselves
CLEARLY_CHEAPER_SHARE = 0.9  # a smaller saving may be an error of the estimate
TRUSTED_CREDIT_SECONDS = MINUTE  # of burst credit, which AWS does not promise, and which the next surge may outgrow


# Giving back

HOLD_SECONDS = 10 * MINUTE  # a load that capacity was raised for counts this long after it has fallen
SETTLE_SECONDS = 90  # DescribeTable is eventually consistent, so an old value proves nothing this soon
DOUBT_SECONDS = HOUR  # a stalled invocation might still send a change that it had saved
PROOF_SECONDS = 3 * MINUTE  # of metrics after a raise, to show that it was needed, has helped, or was too large
OVERSHOOT_FACTOR = 1.5  # a limit that stands this much too high is worth lowering before the hour ends
SCALING_ROUNDING_FACTOR = 1.1  # auto scaling's own figure for a load may be this much above the guard's


# Paging

EFFECT_SECONDS = 2 * MINUTE  # until a change ends the throttling; any later throttle means that it has not helped
PATIENCE_SECONDS = 20 * MINUTE  # of throttled minutes, that a page waits for a raise, a pre-warm, and their metrics
SWITCH_PATIENCE_SECONDS = 10 * MINUTE  # for a switch to begin; then a page goes out, and it is decided afresh
FAILING_SECONDS = 5 * MINUTE  # an error that lasts this long is not a passing one
FIRST_REPEAT_SECONDS = HOUR  # of further serious loss, before a page is repeated; the interval then doubles
HIGHER_RUN_FACTOR = 2  # a run this much higher than a job's others pages again, and is no part of its routine
LONGER_RUN_FACTOR = 1.5  # a run also pages again if it is this much longer than any before it
REPLICATION_LAG_SECONDS = 5 * MINUTE  # the usual lag is a second; this much is more than auto scaling's delay explains
DECREASE_PATIENCE_SECONDS = HOUR + 30 * MINUTE  # DynamoDB allows one every hour, so a longer wait has another cause


# Pace

SECONDS_BETWEEN_CHANGES = 2  # DynamoDB admits about one a second; the rest is for deploys and auto scaling
BACKLOG_FACTOR = 1.25  # the timer does not use every turn, so a queue of changes takes this much longer
REGULAR_VISIT_SECONDS = 15 * MINUTE  # the longest gap between visits to a table that is raised, or anticipates
BACKOFF_SHARE = 0.1  # the wait for the next visit is this share of the time since anything happened
REFUSAL_RETRY_SECONDS = 5 * MINUTE  # a refusal lasts until a person acts, but should not outlast their fix by much
RETRY_BACKOFF_SHARE = 0.25  # of the time spent failing on a daily allowance, until the next attempt
TIMER_SILENCE_SECONDS = 10 * MINUTE  # after this long without the timer nothing is bought, since nothing would undo it
STORM_TABLES = 5  # with more tables sending messages, people get digests; with as many changing, the timer leads
STORM_SECONDS = 10 * MINUTE  # those tables' messages are counted over this time, and digests then last as long
CROWDED_SECONDS = 1.5 * MINUTE  # their changes are counted over this time, a little more than the timer's round
CLAIM_SECONDS = 3 * MINUTE  # a claim on the shared budget lasts until its cost is on the agenda, or never will be
UNITS_CLAIM_SECONDS = 30 * MINUTE  # a claim on the account's quota lasts until the account's metric shows it
