import { readFileSync } from 'node:fs';
import type { TLSConfig } from '@temporalio/worker';
import { LedgerunError, messageOf } from '../../core/errors.js';

export interface TemporalSettings {
  address: string;
  namespace?: string;
  apiKey?: string;
  tls?: TLSConfig | boolean;
  /** Headers for each request. */
  metadata?: Record<string, string>;
}

const META = 'TEMPORAL_GRPC_META_';

/** Reads the variables that Temporal's own tools use. */
export function temporalFromEnv(env = process.env): TemporalSettings {
  if ((env.TEMPORAL_PROFILE || env.TEMPORAL_CONFIG_FILE) && !env.TEMPORAL_ADDRESS)
    throw new LedgerunError('setup', "ledgerun does not read Temporal's profiles. Set TEMPORAL_ADDRESS and the like.");
  const [crt, key] = [pem(env, 'CLIENT_CERT'), pem(env, 'CLIENT_KEY')];
  if (!crt !== !key)
    throw new LedgerunError(
      'setup',
      `A client certificate needs its key. Set TEMPORAL_TLS_CLIENT_${crt ? 'KEY' : 'CERT'}_PATH too.`,
    );
  const tls: TLSConfig = {
    clientCertPair: crt && key && { crt, key },
    serverRootCACertificate: pem(env, 'SERVER_CA_CERT'),
    serverNameOverride: env.TEMPORAL_TLS_SERVER_NAME || undefined,
  };
  const apiKey = env.TEMPORAL_API_KEY?.trim() || undefined;
  const secure = env.TEMPORAL_TLS ? !/^(false|0)$/i.test(env.TEMPORAL_TLS) : apiKey || Object.values(tls).some(Boolean);
  const headers = Object.entries(env).flatMap(([name, value]) =>
    name.startsWith(META) && value ? [[name.slice(META.length).toLowerCase().replaceAll('_', '-'), value]] : [],
  );
  return {
    address: env.TEMPORAL_ADDRESS || '127.0.0.1:7233',
    namespace: env.TEMPORAL_NAMESPACE || undefined,
    apiKey,
    tls: secure ? tls : false,
    metadata: Object.fromEntries(headers),
  };
}

function pem(env: NodeJS.ProcessEnv, name: string): Buffer | undefined {
  const [path, data] = [env[`TEMPORAL_TLS_${name}_PATH`], env[`TEMPORAL_TLS_${name}_DATA`]];
  try {
    return path ? readFileSync(path) : data ? Buffer.from(data) : undefined;
  } catch (error) {
    throw new LedgerunError(
      'setup',
      `TEMPORAL_TLS_${name}_PATH cannot be read: ${messageOf(error)}. Correct or unset it.`,
    );
  }
}
