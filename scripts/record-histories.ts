// The recorder is built on the tests' harness, which is not type-checked; a computed path keeps tsc from following it.
await import(new URL('../test/workflows/replay/record.ts', import.meta.url).href);
