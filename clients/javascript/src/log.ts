/** The middleware's only output besides its events: one warning for each kind of trouble. */

const warned = new Set<string>();

/** Only the error's name is given, because its message could quote an item. */
export function warnOnce(problem: string, error?: unknown): void {
  const text = error instanceof Error ? `${problem} (${error.name})` : problem;
  if (!warned.has(text)) {
    warned.add(text);
    process.emitWarning(`throttle-guard ${text}`, "ThrottleGuardWarning");
  }
}
