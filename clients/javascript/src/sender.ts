/** Takes reports off the request path, with a timer that runs only while there is something to count. */

import type { Counts } from "./attempts.js";
import type { Bus } from "./bus.js";
import { warnOnce } from "./log.js";
import { Meter } from "./meter.js";
import { Pacer } from "./pacer.js";

const POLL_MS = 100;
// Short, so that a hanging bus cannot use up a function's timeout, which is 3 seconds by default.
const LAMBDA_WAIT_MS = 250;

const now = () => Date.now() / 1000;

export class Sender {
  // Lambda freezes the process when the handler returns, perhaps for good. So the first throttle is reported at once,
  // and an attempt that makes a report ready gives it a moment to leave.
  private readonly mayFreeze = "AWS_LAMBDA_FUNCTION_NAME" in process.env;
  private readonly pacer = new Pacer(this.mayFreeze, now);
  private readonly meter = new Meter(now);
  private timer: NodeJS.Timeout | undefined;
  private readonly atExit = () => void this.flush(true);

  constructor(
    private readonly bus: Bus,
    private readonly onIdle: () => void,
  ) {}

  /** Counts one attempt. Returns something to await if its report should be given time to leave. */
  count({ throttles, load }: Counts): Promise<void> | undefined {
    let isReady = throttles.length > 0 && this.pacer.count(throttles);
    for (const { side, units } of load) isReady = this.meter.count(side, units) || isReady;
    if (!this.timer) {
      this.timer = setInterval(() => void this.flush(), POLL_MS).unref(); // so that it keeps no process alive
      // In Lambda this event marks the end of an invocation, not of the process.
      if (!this.mayFreeze) process.once("beforeExit", this.atExit);
    }
    if (!isReady || !this.mayFreeze) return undefined;
    return new Promise((resolve) => {
      const limit = setTimeout(resolve, LAMBDA_WAIT_MS);
      void this.flush().then(() => {
        clearTimeout(limit);
        resolve();
      });
    });
  }

  private async flush(isEnding = false): Promise<void> {
    try {
      const reports = [...this.pacer.take(isEnding), ...this.meter.take(isEnding)];
      if (isEnding || (this.pacer.isIdle && this.meter.isIdle)) this.stop();
      await this.bus.send(reports);
    } catch (error) {
      warnOnce("could not send a report", error);
    }
  }

  private stop(): void {
    clearInterval(this.timer);
    this.timer = undefined;
    process.off("beforeExit", this.atExit);
    this.onIdle();
  }
}
