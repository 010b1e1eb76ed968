// Buttons whose action must not be repeated by the second half of a double click.

/** Longer than any system's default for a double click. */
export const SETTLE_MS = 600;

let isBusy = false;

/**
 * A click handler that runs `action`. Until that has ended and the page has settled, no such
 * handler runs, since the action may have put another button under the pointer.
 */
export const singly = (action) => async (event) => {
  if (isBusy || event.detail > 1) return;
  isBusy = true;
  await Promise.allSettled([action(), new Promise((resolve) => setTimeout(resolve, SETTLE_MS))]);
  isBusy = false;
};
