/** Counts throttles in windows, and decides when each table's counts become a report. */

import { warnOnce } from "./log.js";
import { type Clock, keyOf, MAX_SUBJECTS, type Report, rounded, type Side, type ThrottleWindow } from "./report.js";

const FIRST_REPORT_SECONDS = 2;
const SEND_EVERY_SECONDS = 10;
const MIN_WINDOW_SECONDS = 1; // DynamoDB's limits are per second
const STALE_SECONDS = 60; // after that, the metrics are about to say more

/** `attempts` throttled attempts of `units` each, of which `requests` are not retries. */
export interface Throttle {
  side: Side;
  reason: string | null;
  requests: number;
  attempts: number;
  units: number;
}

interface Window {
  side: Side;
  reason: string | null;
  start: number;
  requests: number;
  attempts: number;
  attemptedUnits: number;
}

/** A stretch of throttling on one table. */
interface Episode {
  began: number;
  closed: number; // when its last report was made
  due: number | null; // when its next is, if there is anything to report
  windows: Map<string, Window>;
}

/** A window closes at the time it was due, however late that is noticed, so a freeze changes no figure. */
export class Pacer {
  private readonly episodes = new Map<string, Episode>();
  private ready: { closed: number; report: Report }[] = [];

  constructor(
    private readonly hasOpeningReport: boolean,
    private readonly now: Clock,
  ) {}

  get isIdle(): boolean {
    return this.episodes.size === 0 && this.ready.length === 0;
  }

  /** Counts one attempt's throttles, and says whether that made a report ready. */
  count(throttles: Throttle[]): boolean {
    const now = this.now();
    const readyBefore = this.ready.length;
    for (const { side } of throttles) this.closeIfDue(side.table, now);
    for (const throttle of throttles) this.add(throttle, now);
    for (const { side } of throttles) this.closeIfDue(side.table, now);
    return this.ready.length > readyBefore;
  }

  /** Hands over the reports that are due, or all that has been counted if the process is ending. */
  take(isEnding = false): Report[] {
    const now = this.now();
    for (const [table, episode] of this.episodes) {
      this.closeIfDue(table, now);
      if (isEnding && episode.due !== null) this.close(table, episode, now);
    }
    const reports = this.ready.filter(({ closed }) => now - closed <= STALE_SECONDS).map(({ report }) => report);
    this.ready = [];
    return reports;
  }

  private add({ side, reason, requests, attempts, units }: Throttle, now: number): void {
    let episode = this.episodes.get(side.table);
    if (!episode) {
      if (this.episodes.size >= MAX_SUBJECTS) {
        warnOnce("is counting the throttles of too many tables at once and leaves out the rest");
        return;
      }
      const due = now + (this.hasOpeningReport ? 0 : FIRST_REPORT_SECONDS);
      episode = { began: now, closed: now, due, windows: new Map() };
      this.episodes.set(side.table, episode);
    }
    const firstReport = episode.began + FIRST_REPORT_SECONDS;
    episode.due ??= now < firstReport ? firstReport : episode.closed + SEND_EVERY_SECONDS;

    let window = episode.windows.get(keyOf(side, reason));
    if (!window || (!window.attempts && now - window.start > SEND_EVERY_SECONDS)) {
      window = { side, reason, start: now, requests: 0, attempts: 0, attemptedUnits: 0 };
      episode.windows.set(keyOf(side, reason), window);
    }
    window.requests += requests;
    window.attempts += attempts;
    window.attemptedUnits += attempts * units;
  }

  private closeIfDue(table: string, now: number): void {
    const episode = this.episodes.get(table);
    if (!episode) return;
    if (episode.due !== null && episode.due <= now) this.close(table, episode, episode.due);
    if (episode.due === null && now - episode.closed > SEND_EVERY_SECONDS) this.episodes.delete(table);
  }

  private close(table: string, episode: Episode, end: number): void {
    const throttles: ThrottleWindow[] = [];
    for (const window of episode.windows.values()) {
      if (!window.attempts) continue;
      throttles.push({
        index: window.side.index,
        direction: window.side.direction,
        reason: window.reason,
        start: rounded(window.start),
        seconds: rounded(Math.max(end - window.start, MIN_WINDOW_SECONDS)),
        requests: rounded(window.requests),
        attempts: window.attempts,
        units: rounded(window.attemptedUnits / window.attempts),
      });
      // The next window starts here. Starting it at its first throttle would overstate a sparse rate.
      Object.assign(window, { start: end, requests: 0, attempts: 0, attemptedUnits: 0 });
    }
    this.ready.push({ closed: end, report: { table, throttles } });
    episode.closed = end;
    episode.due = null;
  }
}
