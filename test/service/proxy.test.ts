import { NativeConnection } from '@temporalio/worker';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { startTemporal } from '../../lab/temporal.js';
import { connectClient } from '../../src/service/temporal/connection.js';
import { configuredServer, plainServer } from '../../src/service/temporal/server.js';
import { proxyTo } from '../releases/servers.js';

describe('Temporal behind a proxy', () => {
  let temporal;
  beforeAll(async () => {
    temporal = await startTemporal();
  });
  afterAll(() => temporal.stop());

  const startProxy = () => proxyTo(Number(temporal.address.split(':')[1]));
  const configured = (env) => configuredServer({ TEMPORAL_ADDRESS: 'temporal.test:7233', ...env });

  it.each(['https_proxy', 'http_proxy', 'grpc_proxy'])('is not asked through %s for loopback', async (name) => {
    const proxy = await startProxy();
    vi.stubEnv(name, proxy.url).stubEnv('no_proxy', '');
    onTestFinished(() => vi.unstubAllEnvs());
    await (await connectClient(plainServer(temporal.address))).connection.close();
    expect(proxy.tunnels).toEqual([]);
  });

  it.each(['HTTPS_PROXY', 'https_proxy'])('is reached through %s by the client and the worker', async (name) => {
    const proxy = await startProxy();
    const server = await configured({ [name]: proxy.url.replace('//', '//me:p%2Fss@') });
    const tunnel = { host: 'temporal.test:7233', authorization: `Basic ${btoa('me:p/ss')}` };
    await (await connectClient(server)).connection.close();
    expect(proxy.tunnels).toEqual([tunnel]);
    await (await NativeConnection.connect(server.options)).close();
    expect(proxy.tunnels).toEqual([tunnel, tunnel]);
  });

  it('is reached directly where NO_PROXY names it', async () => {
    const { options } = await configured({ HTTPS_PROXY: (await startProxy()).url, NO_PROXY: '.test' });
    expect(options.proxy).toBeUndefined();
  });
});
