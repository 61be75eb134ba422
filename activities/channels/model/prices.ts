import { calcPrice, type ModelPrice } from '@pydantic/genai-prices';
import { LRUCache } from 'lru-cache';
import { toNanoUsd } from '../../../core/decisions/budget.js';
import type { Tariff } from '../../../core/decisions/cost.js';
import type { LanguageModel } from '../../../core/definitions/agent.js';
import type { SharedLimits } from '../../../core/definitions/limits.js';

type Named = Pick<LanguageModel, 'provider' | 'modelId'>;

// Some prices change with the time of day, so a look-up is kept only briefly.
const listed = new LRUCache<string, { price?: ModelPrice }>({ max: 1000, ttl: 60_000 });

export function providerOf({ provider }: Named): string {
  return provider.split('.')[0] as string;
}

/** The config's price, or else that of the list which ships with genai-prices. Nothing is fetched. */
export function tariffOf({ prices = {} }: SharedLimits, model: Named): Tariff {
  const name = `${providerOf(model)}/${model.modelId}`;
  const key = [name, model.modelId].find((key) => Object.hasOwn(prices, key));
  const own = key === undefined ? undefined : prices[key];
  const price = own
    ? {
        input_mtok: own.input,
        output_mtok: own.output,
        cache_read_mtok: own.cacheRead,
        cache_write_mtok: own.cacheWrite,
      }
    : lookUp(name, model);

  return (inputTokens) => {
    const rate = (field: keyof ModelPrice): number | undefined => {
      const value = (price as ModelPrice | undefined)?.[field];
      const usd =
        typeof value === 'object'
          ? (value.tiers.findLast(({ start }) => inputTokens > start)?.price ?? value.base)
          : value;
      return usd && toNanoUsd(usd);
    };
    const [input, output] = [rate('input_mtok'), rate('output_mtok')];
    if (input === undefined || output === undefined) return undefined;
    return {
      input,
      output,
      cacheRead: rate('cache_read_mtok') ?? input,
      cacheWrite: rate('cache_write_mtok') ?? input,
    };
  };
}

function lookUp(name: string, model: Named): ModelPrice | undefined {
  let entry = listed.get(name);
  if (!entry) {
    // A gateway has a name of its own, but its models keep their makers' names.
    const found = calcPrice({}, model.modelId, { providerId: providerOf(model) }) ?? calcPrice({}, model.modelId);
    entry = { price: found?.model_price };
    listed.set(name, entry);
  }
  return entry.price;
}
