/** Drops the entry used longest ago once the sizes add up to more than the capacity, and any entry past its age. */
export class BoundedCache<T> {
  private readonly entries = new Map<string, { value: T; size: number; expiresAt: number }>();
  private used = 0;

  constructor(
    private readonly capacity: number,
    private readonly maxAgeMs = Number.POSITIVE_INFINITY,
  ) {}

  get(key: string): T | undefined {
    const entry = this.entries.get(key);
    this.delete(key);
    if (!entry || entry.expiresAt <= Date.now()) return undefined;
    this.entries.set(key, entry);
    this.used += entry.size;
    return entry.value;
  }

  set(key: string, value: T, size: number): T {
    this.delete(key);
    if (size > this.capacity) return value;
    this.entries.set(key, { value, size, expiresAt: Date.now() + this.maxAgeMs });
    this.used += size;
    for (const oldest of this.entries.keys()) {
      if (this.used <= this.capacity) break;
      this.delete(oldest);
    }
    return value;
  }

  private delete(key: string): void {
    this.used -= this.entries.get(key)?.size ?? 0;
    this.entries.delete(key);
  }
}

/** Shares one load among callers, and forgets it if it fails. */
export function once<T>(loads: Map<string, Promise<T>>, key: string, load: () => Promise<T>): Promise<T> {
  let loading = loads.get(key);
  if (!loading) {
    loading = load();
    loads.set(key, loading);
    loading.catch(() => loads.delete(key));
  }
  return loading;
}
