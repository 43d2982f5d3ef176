package io.github.lualock.spring;

import java.beans.PropertyDescriptor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.beans.BeanUtils;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.expression.spel.ExpressionState;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.BeanReference;
import org.springframework.expression.spel.ast.CompoundExpression;
import org.springframework.expression.spel.ast.FunctionReference;
import org.springframework.expression.spel.ast.Indexer;
import org.springframework.expression.spel.ast.InlineMap;
import org.springframework.expression.spel.ast.MethodReference;
import org.springframework.expression.spel.ast.NullLiteral;
import org.springframework.expression.spel.ast.Projection;
import org.springframework.expression.spel.ast.PropertyOrFieldReference;
import org.springframework.expression.spel.ast.Selection;
import org.springframework.expression.spel.ast.StringLiteral;
import org.springframework.expression.spel.ast.TypeReference;
import org.springframework.expression.spel.ast.VariableReference;
import org.springframework.expression.spel.support.StandardEvaluationContext;
import org.springframework.util.ClassUtils;

/** Finds the mistakes that SpEL's parser lets through, such as a misspelt variable, which would silently be null. */
record ExpressionCheck(Method method, Map<String, Integer> variables, boolean knowsNames, BeanFactory beans) {
    private static final Pattern VARIABLE_IN_TEXT = Pattern.compile("#(\\{|\\w+)");

    void check(SpelNode root) {
        if (root instanceof NullLiteral || root instanceof StringLiteral text && "".equals(text.getLiteralValue().getValue())) {
            throw new IllegalArgumentException("the name is always null or empty");
        }
        visit(root, false);
    }

    /**
     * Checks a node and its children.
     *
     * @param allowsWords whether a bare word, with no # or quotes, has a meaning here. It does in a selection, a
     * projection, brackets or a map, where it is a property of the current element or a key.
     */
    private void visit(SpelNode node, boolean allowsWords) {
        String source = node.toStringAST();
        if (node instanceof CompoundExpression) {
            visitChain(node, allowsWords);
            return;
        }
        if (node instanceof VariableReference && !(allowsWords && source.equals("#this"))) {
            typeOf(node);
        } else if (node instanceof StringLiteral) {
            checkText(source);
        } else if (node instanceof TypeReference) {
            node.getValue(new ExpressionState(new StandardEvaluationContext()));
        } else if (node instanceof BeanReference && !beans.containsBean(source.replaceAll("^@|'", ""))) {
            throw new IllegalArgumentException("there is no bean " + source);
        } else if (node instanceof FunctionReference || !allowsWords && isMember(node)) {
            throw new IllegalArgumentException(source + " stands for nothing: put text in 'quotes', and # before a parameter");
        }
        visitChildren(node, allowsWords || node instanceof InlineMap);
    }

    private void visitChain(SpelNode chain, boolean allowsWords) {
        SpelNode first = chain.getChild(0);
        visit(first, allowsWords);
        Class<?> type = first instanceof VariableReference && !first.toStringAST().equals("#this") ? typeOf(first) : Object.class;
        for (int i = 1; i < chain.getChildCount(); i++) {
            SpelNode step = chain.getChild(i);
            type = typeAfter(ClassUtils.resolvePrimitiveIfNecessary(type), step);
            visitChildren(step, allowsWords || step instanceof Selection || step instanceof Projection || step instanceof Indexer);
        }
    }

    private void visitChildren(SpelNode node, boolean allowsWords) {
        for (int i = 0; i < node.getChildCount(); i++) {
            visit(node.getChild(i), allowsWords);
        }
    }

    private static boolean isMember(SpelNode node) {
        return node instanceof PropertyOrFieldReference || node instanceof MethodReference;
    }

    private Class<?> typeOf(SpelNode variable) {
        Integer position = variables.get(variable.toStringAST().substring(1));
        if (position == null) {
            throw new IllegalArgumentException("the method has no parameter " + variable.toStringAST()
                    + (knowsNames ? "" : ": compile with -parameters, or write #p0 for the first one"));
        }
        return method.getParameterTypes()[position];
    }

    /**
     * Refuses a variable inside quotes. SpEL does not fill it in, so with 'invoice:#id' all invoices would share one
     * lock.
     */
    private void checkText(String literal) {
        Matcher found = VARIABLE_IN_TEXT.matcher(literal);
        while (found.find()) {
            if (found.group(1).equals("{") || variables.containsKey(found.group(1))) {
                throw new IllegalArgumentException("nothing is filled in inside " + literal + ": join the parts with +");
            }
        }
    }

    /**
     * Returns the type of a step in a chain such as {@code #order.customer.id}. It returns Object if the type is known
     * only at run time, as it is when the owner is an interface or an abstract class.
     */
    private static Class<?> typeAfter(Class<?> owner, SpelNode step) {
        if (!isMember(step) || owner == Object.class || owner == Class.class || Modifier.isAbstract(owner.getModifiers())) {
            return Object.class;
        }
        Optional<Class<?>> type = step instanceof MethodReference call ? resultOf(owner, call.getName())
                : propertyOf(owner, ((PropertyOrFieldReference) step).getName());
        return type.orElseThrow(() -> new IllegalArgumentException(owner.getTypeName() + " has no public " + step.toStringAST()));
    }

    private static Optional<Class<?>> resultOf(Class<?> owner, String name) {
        // Overloads may return different types.
        return Stream.of(owner.getMethods()).filter(each -> each.getName().equals(name)).<Class<?>>map(Method::getReturnType)
                .reduce((one, other) -> one == other ? one : Object.class);
    }

    private static Optional<Class<?>> propertyOf(Class<?> owner, String name) {
        return Optional.ofNullable(BeanUtils.getPropertyDescriptor(owner, name)).<Class<?>>map(PropertyDescriptor::getPropertyType)
                .or(() -> resultOf(owner, name))
                .or(() -> Stream.of(owner.getFields()).filter(field -> field.getName().equals(name)).findFirst().map(Field::getType));
    }
}
