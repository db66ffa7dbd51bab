/* Marks the symbols that libwidrow exports. */
#ifndef WIDROW_EXPORT_H
#define WIDROW_EXPORT_H

#define WIDROW_API __attribute__((visibility("default")))

#endif
