import { Client, Connection } from '@temporalio/client';
import { type TemporalServer, unreachable } from './server.js';

export { configuredServer, type TemporalServer } from './server.js';

const SEARCH_ATTRIBUTES = ['PawlCluster', 'PawlPhase'];
const KEYWORD = 2;
const ANSWER_MS = 5000;

/** Close it with `client.connection.close()`. */
export async function connectClient(server: TemporalServer): Promise<Client> {
  const connection = await Connection.connect({ ...server.options, connectTimeout: ANSWER_MS }).catch((error) => {
    throw unreachable(server, error);
  });
  return new Client({ connection, namespace: server.namespace });
}

/** Those of pawl's search attributes that the namespace has. None where this user may not ask, as on Temporal Cloud. */
export async function registeredSearchAttributes(connection: Connection, namespace: string): Promise<string[]> {
  const listing = connection.withDeadline(Date.now() + ANSWER_MS, () =>
    connection.operatorService.listSearchAttributes({ namespace }),
  );
  const known = await listing.then(({ customAttributes }) => customAttributes).catch(() => undefined);
  return SEARCH_ATTRIBUTES.filter((name) => known?.[name] === KEYWORD);
}
