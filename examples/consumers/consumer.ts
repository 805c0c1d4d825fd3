// A Lambda handler for the queue of the route `crm`.

import { GetObjectCommand, S3Client } from "@aws-sdk/client-s3";
import type { SQSEvent } from "aws-lambda";
import { toEvent, type Change, type TypestampEvent } from "./events";

const s3 = new S3Client({});

async function whole(event: TypestampEvent): Promise<TypestampEvent> {
  if (!event.dataref) return event;
  const { hostname, pathname } = new URL(event.dataref);
  const stored = await s3.send(new GetObjectCommand({ Bucket: hostname, Key: pathname.slice(1) }));
  return toEvent(JSON.parse((await stored.Body?.transformToString()) ?? ""));
}

function describe(change: Change): string {
  switch (change.entity) {
    case "User":
      return `${change.captures.tenant}: user ${change.new?.email ?? "deleted"}`;
    case "Ticket":
      return `${change.captures.tenant}: ticket of ${change.new?.text?.length ?? 0} characters`;
    case null:
      return "an item that has left these types";
    default:
      return change satisfies never;
  }
}

export async function handler({ Records }: SQSEvent): Promise<void> {
  for (const message of Records) {
    const event = await whole(toEvent(JSON.parse(message.body)));
    console.log(describe(event.data));
  }
}
