/** A Set that a test changes and a stand-in reacts to. */
export function watchedSet<T>(onChange: () => void): Set<T> {
  return notifying(new Set<T>(), ['add', 'delete', 'clear'], onChange);
}

export function watchedMap<K, V>(onChange: () => void): Map<K, V> {
  return notifying(new Map<K, V>(), ['set', 'delete', 'clear'], onChange);
}

function notifying<T extends object>(collection: T, methods: (keyof T)[], onChange: () => void): T {
  for (const method of methods) {
    const original = collection[method] as (...args: unknown[]) => unknown;
    const value = (...args: unknown[]) => {
      const result = original.apply(collection, args);
      onChange();
      return result;
    };
    Object.defineProperty(collection, method, { value });
  }
  return collection;
}
