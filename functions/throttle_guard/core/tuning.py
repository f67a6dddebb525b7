"""The guard's judgement calls, each with its reason. Facts about AWS live beside the code that needs them.

A name ends in its unit. A SHARE is a fraction of one, and a FACTOR or a HEADROOM multiplies a rate.
"""

from throttle_guard.core.durations import DAY, HOUR, MINUTE

# Reading the metrics
USAGE_WINDOW_SECONDS = 3 * HOUR  # long enough to see an hourly job twice
FRESH_MINUTES = 3  # older throttling is history, and asks for no remedy
PATTERN_MINUTES = 10  # enough to tell bursts from the edges of a surge
PROPORTION_MINUTES = 5  # of use, to say how a table's writes divide among its indexes
LIMIT_HISTORY_SECONDS = 20 * MINUTE  # a throttled minute is diagnosed well within this time
WATCHED_SECONDS = 3 * MINUTE  # with visits closer than this, the guard knows when a limit changed

# Diagnosis
BLIP_MINUTES = 3  # throttling in this many minutes is an incident, however slight
BLIP_THROTTLES_PER_MINUTE = 60  # the SDK's retries absorb fewer
BLIP_SHARE = 0.01  # and a smaller share of demand
SATURATED_SHARE = 0.9  # use this near a limit has reached it; metrics are averages
BURST_SHARE = 0.7  # a minute that throttles with use below this share of the limit was uneven
BURST_PROOF_MINUTES = 3  # the first and the last minute of any surge look uneven too
COLD_SHARE = 0.8  # key-range throttling below this share of warm throughput is one partition's
ECHO_FACTOR = 1.1  # a table's throttles within this of its indexes' may only be theirs
SETTLING_SECONDS = 6 * MINUTE  # so soon after a raise, a throttled minute may still be the old limit's
NO_ROOM_SHARE = 0.1  # room in the account for less than this share of a side's capacity is no room

# Incidents
RELIEF_SECONDS = 3 * MINUTE  # without throttling, before a change is said to have helped
CLOSE_SECONDS = 15 * MINUTE  # without throttling, before an incident closes
RELAPSE_SECONDS = 20 * MINUTE  # throttling this soon after a restore is the restore's doing
LONGEST_JOINED_GAP_SECONDS = 2 * HOUR  # the runs of a job that are closer than this are one incident

# Surges
DISTINCT_SURGE_SECONDS = 10 * MINUTE  # surges, or outages, that are closer than this are one
LONGEST_RECURRENCE_SECONDS = DAY + 2 * HOUR  # so that a nightly job counts as recurring, even when it is late
OVERDUE_FACTOR = 1.25  # a recurring surge that is this much later than usual is not coming
SCALING_REACH_FACTOR = 1.5  # auto scaling, helped by burst credit, rides out a rise of this much
SCALING_DELAY_SECONDS = 3 * MINUTE  # until auto scaling hears of a minute's use
JOB_SECONDS = 15 * MINUTE  # a surge this short is likely to be a job, and to come back
SURGE_OVER_SHARE = 0.25  # demand below this share of a surge's peak means that the surge is over

# Forecasts, for a profile that anticipates
FORECAST_MINUTES = 10  # of use, to project from
REACTION_SECONDS = 2 * MINUTE  # until the next look, and for its change to take effect
NEAR_SHARE = 0.9  # of a maximum; raising it costs nothing until it is used, so a false alarm is cheap
USUAL_FACTOR = 1.2  # a spike within this of earlier ones that passed will pass too
SUSTAINED_MINUTES = 3  # above capacity, which is more than noise
RISES_FOR_A_MAXIMUM = 1  # minutes of rising demand that count as a climb: a false alarm is cheap
RISES_FOR_CAPACITY = 2  # one rise does not tell a climb from a step
RISES_WHILE_THROTTLED = 3  # retries inflate the first throttled minutes
RISES_FOR_A_PREWARM = 4  # a pre-warm cannot be undone
PREWARM_SECONDS = 8 * MINUTE  # for a pre-warm to finish
PREWARM_FROM_SHARE = 0.5  # of warm throughput; below it DynamoDB's own doubling keeps up
PREWARM_WATCH_SHARE = 0.75  # of warm throughput, from which the timer visits every minute

# Reports from the client hook
REPORT_SECONDS = 20  # senders report every ten, so this has each one's latest
REPORT_SHARE = 0.05  # of the limit; a smaller excess waits for the metrics
REPORT_COVERS_SECONDS = 2 * MINUTE  # metrics up to this long after a reported raise show the throttling that it ended
UNFOUNDED_REPORT_SECONDS = HOUR  # for which reports are ignored, once the metrics have contradicted one

# Known peaks
PEAK_PREWARM_LEAD_SECONDS = HOUR  # a large pre-warm can take most of this
PEAK_RAISE_LEAD_SECONDS = 15 * MINUTE  # time for partitions to split, and for a second attempt

# Sizing
CAPACITY_HEADROOM = 1.5  # close to auto scaling's usual target of 70%
MAXIMUM_HEADROOM = 2.0  # a maximum costs nothing until it is used
FORECAST_HEADROOM = 1.25  # a forecast already allows for growth
PEAK_HEADROOM = 1.2  # the owner's own figure needs less than an estimate does
SWITCH_HEADROOM = 1.2  # the least for a switch's maximums; the budget decides how much more they get
LEAST_HEADROOM = 1.1  # a limit that is closer than this to the demand would be the next to throttle
LEAST_RAISE_FACTOR = 1.05  # a smaller raise is not worth a call
LEAST_FIRST_STEP_FACTOR = 1.2  # nor is a smaller first step, ahead of a partition split
SPLIT_SLOWNESS_FACTOR = 4  # a split takes about this many times as long as a step that needs none
MOST_QUOTA_FACTOR = 4  # retries inflate demand, and an outlandish request only delays approval
IDLE_WRITES_SHARE = 0.1  # of the room in a switch's budget, for writes that do not need it; they cost five times more

# Budgets
USEFUL_SECONDS = 30 * MINUTE  # a raise that cannot be paid for this long is not worth making
UNDO_SECONDS = 6 * MINUTE  # to send a restore, retry it once, and see it take effect
BUDGET_LOOKAHEAD_SECONDS = 5 * MINUTE  # a budget ends this far ahead, so that a missed timer run does not pass it
BUDGET_WARNING_SECONDS = 30 * MINUTE  # for a person to extend a budget before it ends
SCALING_CLIMB_SECONDS = 30 * MINUTE  # that the owner's auto scaling would have taken to follow a surge
ACCOUNT_QUOTA_SHARE = 0.8  # the rest is for other people's deploys, and for auto scaling

# Choosing by price
THROTTLE_WORTH_FACTOR = 50  # a request that is saved from throttling is worth this many times its on-demand price
USUAL_QUIET_SECONDS = 61 * MINUTE  # a raise that is kept this long meets an hourly job's second run
SHORT_QUIET_SECONDS = 10 * MINUTE  # when waiting for another surge is not worth its price
LONGEST_IDLE_SECONDS = 4 * HOUR  # a large budget is no reason to pay all day for capacity that is used once a day
WAITING_BUDGET_SHARE = 0.5  # of a daily budget, for idle capacity; the rest is for the surges themselves
CLEARLY_CHEAPER_SHARE = 0.8  # a smaller saving may be an error of the estimate

# Giving back
SETTLE_SECONDS = 90  # DescribeTable is eventually consistent, so an old value proves nothing this soon
DOUBT_SECONDS = HOUR  # a stalled invocation might still send a change that it had saved
PROOF_SECONDS = 3 * MINUTE  # of metrics after a raise, to bear it out or to show that it was too large
OVERSHOOT_FACTOR = 1.5  # a raise that proves this much too large is worth a decrease
SURGE_SEEN_SECONDS = 5 * MINUTE  # a surge that ended this long before a raise took effect never showed its height
MOST_DECREASES_BEFORE_TRIM = 1  # the day's other decreases are kept for the restore
SCALING_ROUNDING_FACTOR = 1.1  # auto scaling's own figure for a load may be this much above the guard's
SWITCH_INTENT_SECONDS = 10 * MINUTE  # a switch that has not happened by now is decided afresh
HARM_PROOF_SECONDS = 5 * MINUTE  # for a changed maximum to show in the metrics

# Paging
SERIOUS_SHARE = 0.05  # of demand; retries absorb a smaller loss
EFFECT_SECONDS = 2 * MINUTE  # throttling this long after a change means that the change has not helped
PATIENCE_SECONDS = 20 * MINUTE  # with help that is coming: a raise, then a pre-warm, and the metrics of both
SWITCH_PATIENCE_SECONDS = 10 * MINUTE  # bursts show in the metrics by then, and bring a switch
FAILING_SECONDS = 5 * MINUTE  # an error that lasts this long is not a passing one
FIRST_REPEAT_SECONDS = HOUR  # of serious loss, before a page is repeated; it doubles from there
HIGHER_RUN_FACTOR = 2  # a job's run that is this much higher than the one that paged is news
LONGER_RUN_FACTOR = 1.5  # and so is one that is this much longer than any before it
DECREASE_PATIENCE_SECONDS = HOUR + 30 * MINUTE  # DynamoDB allows one every hour, so a longer wait has another cause
STILL_NEEDED_SECONDS = 2 * HOUR  # a raise that a surge has used this recently may be needed for good

# Pace
SECONDS_BETWEEN_CHANGES = 2  # DynamoDB admits about one a second; the rest is for deploys and auto scaling
BACKLOG_FACTOR = 1.25  # the timer does not use every turn
ROUTINE_VISIT_SECONDS = 15 * MINUTE  # with a raise in place, or under `anticipate`
BACKOFF_SHARE = 0.1  # of the time since anything happened, until the next visit
REFUSAL_RETRY_SECONDS = 5 * MINUTE  # a refusal lasts until a person acts, but should not outlast their fix by much
RETRY_BACKOFF_SHARE = 0.25  # of the time for which a daily allowance has been used up, until the next attempt
TIMER_SILENCE_SECONDS = 10 * MINUTE  # without the timer, a raise might never be undone
STORM_TABLES = 5  # with news of more tables than this, people get digests, and the timer orders the changes
STORM_SECONDS = 10 * MINUTE  # over which those tables' messages are counted
CROWDED_SECONDS = 1.5 * MINUTE  # over which their changes are counted: a little more than one round of the timer
CLAIM_SECONDS = 3 * MINUTE  # until a change's cost is on the agenda, or never will be
UNITS_CLAIM_SECONDS = 30 * MINUTE  # until its capacity is in the account's metric
SPLIT_SECONDS = 6 * MINUTE  # until a raise that splits partitions shows in a table's description
