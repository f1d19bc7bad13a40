/** Opens and shuts a window at will, for a worker in the test's own process: only the time that it is asked about moves. */
export const WINDOW = { timeZone: 'UTC', open: [{ start: '02:00', end: '10:00' }] };

let shiftMs = 0;
const setTo = (time) => {
  shiftMs = Date.parse(`2030-01-01T${time}Z`) - Date.now();
};
export const windowClock = { open: () => setTo('03:00'), shut: () => setTo('12:00') };

export const onThatClock = (real) => ({ ...real, windowAt: (window, now) => real.windowAt(window, now + shiftMs) });
