import { setFlagsFromString } from 'node:v8';

/** On a large machine V8 lets a heap grow fourfold before it collects, and keeps that memory while runs only wait. */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=30');
}
