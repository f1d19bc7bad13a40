import { Client, Connection } from '@temporalio/client';
import { expect, it, onTestFinished } from 'vitest';
import { startTemporal } from '../../lab/temporal.js';

it('keeps a workflow through kill -9 and a restart', async () => {
  const temporal = await startTemporal();
  onTestFinished(() => temporal.stop());
  const withWorkflows = async (use) => {
    const connection = await Connection.connect({ address: temporal.address, connectTimeout: '60s' });
    return use(new Client({ connection }).workflow).finally(() => connection.close());
  };
  await withWorkflows((workflows) => workflows.start('waiting', { workflowId: 'kept', taskQueue: 'nobody' }));
  await temporal.kill();
  await expect(Connection.connect({ address: temporal.address, connectTimeout: '200ms' })).rejects.toThrow();
  await temporal.restart();
  const { status } = await withWorkflows((workflows) => workflows.getHandle('kept').describe());
  expect(status.name).toBe('RUNNING');
});
