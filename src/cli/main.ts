#!/usr/bin/env node
import { keepHeap } from '../lib/heap.js';

// This has to come before the heap has grown, and so before anything is loaded.
keepHeap('small');
// V8 puts the factor back as it sets up a thread, such as the one for workflows.
process.on('worker', (thread) => thread.once('online', () => keepHeap()));

const { runProgram } = await import('./program.js');

// A reader that leaves early, such as `head`, must not end an upgrade.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

await runProgram(process.argv.slice(2));
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
// The embedded worker's pollers would keep the process alive for seconds after the result is out.
process.exit();
