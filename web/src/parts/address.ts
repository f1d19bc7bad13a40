import { useSearchParams } from 'wouter';

/** The URL's query, and a way to change some of it. An empty value removes its key. */
export function useAddress(): [URLSearchParams, (changes: Record<string, string>) => void] {
  const [address, setAddress] = useSearchParams();
  const set = (changes: Record<string, string>) => {
    const next = new URLSearchParams(address);
    for (const [key, value] of Object.entries(changes)) {
      if (value) next.set(key, value);
      else next.delete(key);
    }
    setAddress(next, { replace: true });
  };
  return [address, set];
}
