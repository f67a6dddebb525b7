/** Decides when a process's load has changed enough to be reported. contract/load.md gives the rule and its reasons. */

import { warnOnce } from "./log.js";
import { type Clock, keyOf, MAX_SUBJECTS, type RateChange, type Report, rounded, type Side } from "./report.js";

const SHORTEST_SECONDS = 2;
const LONGEST_SECONDS = 512;
const WINDOW_SECONDS = [SHORTEST_SECONDS, 8, 32, 128, LONGEST_SECONDS];
const CHANGE_FACTOR = 1.25;
const EVIDENCE = 14;
const IDLE_ARRIVALS_PER_SECOND = 0.05;
const CLUMP_DECAY = 0.98;

class Window {
  units = 0;
  squares = 0; // the sum of the square of each call's units

  constructor(readonly seconds: number) {}

  /** The size of the calls that make up most of the load. */
  get callUnits(): number {
    return this.units ? this.squares / this.units : 0;
  }
}

/** One side's windows. They all start afresh when a change is reported. */
class Gauge {
  isIdle = false;
  rate = 0; // as last reported
  private previousRate = 0;
  private callUnits = 0;
  private checkSeconds = 0; // the length of the window that checks the last report, while that is open
  private clump = 1; // how many calls seem to arrive together
  private elapsedSeconds = 0;
  private windows = WINDOW_SECONDS.map((seconds) => new Window(seconds));
  /** The calls since a window last closed. */
  latest = new Window(0);

  constructor(
    readonly side: Side,
    private start: number,
  ) {}

  get closesAt(): number {
    return this.start + this.elapsedSeconds + SHORTEST_SECONDS;
  }

  /** Closes the shortest window, and the longer ones that end with it. Returns the change, if there is one. */
  close(): RateChange | null {
    const end = this.closesAt;
    this.elapsedSeconds += SHORTEST_SECONDS;
    let shorter = this.latest;
    this.latest = new Window(0);
    for (const [place, window] of this.windows.entries()) {
      window.units += shorter.units;
      window.squares += shorter.squares;
      if (this.elapsedSeconds % window.seconds) return null;
      const isCheck = window.seconds === this.checkSeconds;
      if (this.showsAChange(window, isCheck ? 0 : EVIDENCE)) {
        const change = this.report(window, end);
        this.checkSeconds = isCheck ? 0 : (WINDOW_SECONDS[place + 1] ?? LONGEST_SECONDS);
        return change;
      }
      if (isCheck) this.checkSeconds = 0;
      shorter = window;
      this.windows[place] = new Window(window.seconds);
    }
    this.clump = Math.max(1, this.clump * CLUMP_DECAY);
    this.isIdle = !shorter.units && !this.rate;
    return null;
  }

  report(window: Window, end: number): RateChange {
    const rate = window.units ? window.units / window.seconds : 0;
    const isTakenBack = Math.abs(rate - this.previousRate) < Math.abs(rate - this.rate);
    if (this.checkSeconds && isTakenBack) this.clump *= 2;
    const isIdle = rate < IDLE_ARRIVALS_PER_SECOND * this.clump * window.callUnits;
    this.previousRate = this.rate;
    this.rate = isIdle ? 0 : rate;
    this.callUnits = isIdle ? 0 : window.callUnits;
    this.start = end;
    this.elapsedSeconds = 0;
    this.windows = WINDOW_SECONDS.map((seconds) => new Window(seconds));
    return {
      since: rounded(end - window.seconds),
      units_per_second: rounded(this.rate),
      previous_units_per_second: rounded(this.previousRate),
    };
  }

  private showsAChange(window: Window, evidence: number): boolean {
    const arrivalUnits = this.clump * Math.max(this.callUnits, window.callUnits);
    if (!arrivalUnits) return false;
    const arrivals = window.units / arrivalUnits;
    const usual = (this.rate * window.seconds) / arrivalUnits;
    const fewest = usual / CHANGE_FACTOR;
    const most = Math.max(usual * CHANGE_FACTOR, IDLE_ARRIVALS_PER_SECOND * window.seconds);
    if (fewest <= arrivals && arrivals <= most) return false;
    // The log of the likelihood ratio, for a Poisson process.
    const expected = arrivals > most ? most : fewest;
    return (arrivals ? arrivals * Math.log(arrivals / expected) : 0) - arrivals + expected >= evidence;
  }
}

/** Windows close at their own times, however late that is noticed, so a freeze counts as a time without load. */
export class Meter {
  private readonly gauges = new Map<string, Gauge>();
  private readonly ready = new Map<string, Required<Report>>(); // by table

  constructor(private readonly now: Clock) {}

  get isIdle(): boolean {
    return this.gauges.size === 0 && this.ready.size === 0;
  }

  /** Counts one call, and says whether a report has just become ready. */
  count(side: Side, units: number): boolean {
    const now = this.now();
    let gauge = this.gauges.get(keyOf(side));
    const isReady = gauge !== undefined && this.catchUp(gauge, now);
    if (!gauge || gauge.isIdle) {
      if (this.gauges.size >= MAX_SUBJECTS) {
        warnOnce("is counting the load of too many tables and indexes and leaves out the rest");
        return isReady;
      }
      gauge = new Gauge(side, now);
      this.gauges.set(keyOf(side), gauge);
    }
    gauge.latest.units += units;
    gauge.latest.squares += units * units;
    return isReady;
  }

  /** Hands over the changes so far, as one report for each table. If the process is ending, its load falls. */
  take(isEnding = false): Report[] {
    const now = this.now();
    for (const gauge of this.gauges.values()) {
      this.catchUp(gauge, now);
      if (isEnding && gauge.rate) this.add(gauge.side, gauge.report(new Window(0), now));
    }
    if (isEnding) this.gauges.clear();
    const reports = [...this.ready.values()];
    this.ready.clear();
    return reports;
  }

  private catchUp(gauge: Gauge, now: number): boolean {
    let hasChanged = false;
    while (gauge.closesAt <= now && !gauge.isIdle) {
      const change = gauge.close();
      if (change) this.add(gauge.side, change);
      hasChanged ||= change !== null;
    }
    if (gauge.isIdle) this.gauges.delete(keyOf(gauge.side));
    return hasChanged;
  }

  private add({ table, index, direction }: Side, change: RateChange): void {
    const report = this.ready.get(table) ?? { table, throttles: [], load: [] };
    report.load.push({ index, direction, ...change });
    this.ready.set(table, report);
  }
}
