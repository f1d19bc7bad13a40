/** For a pure function that is not async. Its answers are kept for as long as it is. */
export function memoize<Args extends unknown[], Answer>(
  work: (...args: Args) => Answer,
  keyOf: (...args: Args) => string = (...args) => args.join(),
): (...args: Args) => Answer {
  const known = new Map<string, Answer>();
  return (...args) => {
    const key = keyOf(...args);
    if (!known.has(key)) known.set(key, work(...args));
    return known.get(key) as Answer;
  };
}

/** For a pure function of an object that never changes. Each answer is kept for as long as its object is. */
export function perObject<Key extends object, Answer>(work: (key: Key) => Answer): (key: Key) => Answer {
  const known = new WeakMap<Key, Answer>();
  return (key) => known.get(key) ?? (known.set(key, work(key)).get(key) as Answer);
}
